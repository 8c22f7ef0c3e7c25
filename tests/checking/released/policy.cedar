permit (principal, action == Action::"approve", resource)
unless { context.arguments.amount == resource.total && context.own_edit };

permit (principal, action == Action::"run_unreviewed", resource)
when { context.arguments.amount.lessThan(resource.total) }
unless { context.total.greaterThan(resource.total) };
