// Conveniences only: every page works without this file.
"use strict";

const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

for (const time of document.querySelectorAll("time[datetime]")) {
  time.title = time.textContent;
  time.textContent = LOCAL.format(new Date(time.dateTime));
}

// A page that is waiting for something is loaded again once that has changed.
async function watch(seen, pause) {
  await new Promise((resume) => setTimeout(resume, pause));
  if (!document.hidden) {
    const answer = await fetch(location.href, { redirect: "manual" }).catch(() => null);
    if (answer && answer.status < 429) {
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      if (page.querySelector("[data-watch]")?.dataset.watch !== seen) return location.reload();
    }
  }
  return watch(seen, Math.min(pause * 1.25, 5000));
}
const watched = document.querySelector("[data-watch]");
if (watched) watch(watched.dataset.watch, 300);

// A citation opens its quote.
function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}
addEventListener("hashchange", openTarget);
openTarget();

// A key follows a link. It only moves to a button, so that no single key approves anything.
addEventListener("keydown", (event) => {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = [...document.querySelectorAll("[data-key]")].find(
    (each) => each.dataset.key === event.key.toLowerCase() && !each.checked,
  );
  if (target instanceof HTMLAnchorElement) target.click();
  else target?.focus();
});

// The second half of a double click must not approve the next action, whose button is just there.
for (const button of document.querySelectorAll("[data-deliberate]")) {
  button.disabled = true;
  setTimeout(() => (button.disabled = false), 600);
}

// Said before a long upload, and not after it.
for (const input of document.querySelectorAll("input[data-bytes]")) {
  input.addEventListener("change", () => {
    const [files, most] = [[...input.files], Number(input.dataset.bytes)];
    const large = files.find((file) => file.size > most);
    const total = files.reduce((sum, file) => sum + file.size, 0);
    const many = files.length > Number(input.dataset.files) || total > 2 * most;
    input.setCustomValidity(large ? `${large.name} is too large.` : many ? "Send fewer files at a time." : "");
    input.reportValidity();
  });
}

// The record's field is named after the workflow's kind of record, and is gone if it has none.
const workflow = document.querySelector("select#workflow");
if (workflow) {
  const field = document.getElementById("record");
  const fit = () => {
    const kind = workflow.selectedOptions[0].dataset.record;
    field.hidden = !kind;
    field.querySelector("input").required = Boolean(kind);
    field.querySelector("small").textContent = `The id of the ${kind.replaceAll("_", " ")}.`;
  };
  workflow.addEventListener("change", fit);
  fit();
}
