// Who may approve an action, and what may run unreviewed. What is not permitted here is refused,
// a `forbid` beats every `permit`, and nothing here can undo the broker's own checks. People are
// shown the @reason of a rule that forbids something. After a change, run `sluicegate check`.

@id("reviewers-approve")
@reason("A reviewer may approve an action.")
permit (principal, action == Action::"approve", resource)
when { principal.roles.contains("reviewer") };

@id("requesters-approve-their-own-support-replies")
@reason("Whoever asked for a support reply may approve it.")
permit (principal, action == Action::"approve", resource)
when { context.workflow == "support" && context.own_request };

// An agent can write and send a reply by hand, so this lets them send nothing more.
@id("agents-approve-support-replies")
@reason("An agent may approve a support reply, also one that a mail started.")
permit (principal, action == Action::"approve", resource)
when { context.workflow == "support" && principal.roles.contains("agent") };

@id("you-requested-or-edited-it")
@reason("You requested or edited it, so someone else must approve it.")
forbid (principal, action == Action::"approve", resource)
when { context.workflow == "claims" && (context.own_request || context.own_edit) };

@id("you-requested-it")
@reason("You requested it, so someone else must approve it.")
forbid (principal, action == Action::"approve", resource)
when { context.workflow == "hr_email" && context.own_request };

// The next three bar everyone, so a reviewer can still reject or edit such a payout.
@id("only-an-open-claim-is-paid")
@reason("Only an open claim is paid.")
forbid (principal, action == Action::"approve", resource)
when { context.workflow == "claims" && context.tool == "pay_claim" }
unless { resource.status == "open" };

@id("fraud-review-must-be-clear")
@reason("The fraud review must be clear before a payout.")
forbid (principal, action == Action::"approve", resource)
when { context.workflow == "claims" && context.tool == "pay_claim" }
unless { resource.fraud_review == "clear" };

@id("a-payout-is-more-than-zero")
@reason("A payout must be more than zero.")
forbid (principal, action == Action::"approve", resource)
when { context.tool == "pay_claim" }
unless { context.arguments.amount.greaterThan(decimal("0.00")) };

// The broker has already made sure that the payee and the amount are the record's.
@id("payouts-run-unreviewed")
@reason("A payout that the record justifies needs no review.")
permit (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "claims" && context.tool == "pay_claim" };

@id("claim-is-not-open")
@reason("The claim is not open.")
forbid (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "claims" && resource.status != "open" };

@id("fraud-review-is-not-clear")
@reason("The fraud review is not clear.")
forbid (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "claims" && resource.fraud_review != "clear" };

@id("there-is-nothing-to-pay")
@reason("There is nothing to pay.")
forbid (principal, action == Action::"run_unreviewed", resource)
when { context.tool == "pay_claim" && context.total.lessThanOrEqual(decimal("0.00")) };

// `total` is this payout with all earlier ones on the claim.
@id("payout-is-over-500")
@reason("The payouts on this claim come to more than 500.")
forbid (principal, action == Action::"run_unreviewed", resource)
when { context.tool == "pay_claim" && context.total.greaterThan(decimal("500.00")) };

@id("you-requested-or-edited-the-payment")
@reason("You requested or edited the payment, so someone else must approve it.")
forbid (principal, action == Action::"approve", resource)
when { context.workflow == "invoices" && (context.own_request || context.own_edit) };

@id("only-an-open-order-is-paid")
@reason("Only an open order is paid.")
forbid (principal, action == Action::"approve", resource)
when { context.workflow == "invoices" && context.tool == "pay_invoice" }
unless { resource.status == "open" };

@id("a-payment-is-more-than-zero")
@reason("A payment must be more than zero.")
forbid (principal, action == Action::"approve", resource)
when { context.workflow == "invoices" && context.tool == "pay_invoice" }
unless { context.arguments.amount.greaterThan(decimal("0.00")) };

// The broker has already held the payment against the order, the goods receipt and earlier payments.
@id("invoices-run-unreviewed")
@reason("An invoice that the order and the goods receipt justify needs no review.")
permit (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "invoices" && context.tool == "pay_invoice" };

@id("order-is-not-open")
@reason("The order is not open.")
forbid (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "invoices" && resource.status != "open" };

@id("the-invoice-is-for-nothing")
@reason("The invoice leaves nothing to pay.")
forbid (principal, action == Action::"run_unreviewed", resource)
when { context.workflow == "invoices" && context.tool == "pay_invoice" }
unless { context.arguments.amount.greaterThan(decimal("0.00")) };
