// A form marked data-api goes to the REST API. It then opens the page data-api/ID of what it made or changed,
// or says why not and keeps its fields.
"use strict";

async function send(form) {
  let answer;
  try {
    answer = await fetch(form.action, { method: "POST", body: new FormData(form) });
  } catch {
    return "The server cannot be reached, or the file has changed since it was chosen.";
  }
  const body = await answer.json().catch(() => ({}));
  if (!answer.ok) return body.error?.message ?? `The server answered ${answer.status}.`;
  location.assign(`${form.dataset.api}/${body.id}`);
  return "";
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.hasAttribute("data-api")) return;
  event.preventDefault();
  const [button, refusal] = [form.querySelector("button"), form.querySelector("[role=alert]")];
  button.disabled = true;
  const noJob = form.elements.jobs && !new FormData(form).has("jobs");
  refusal.textContent = noJob ? "Choose at least one job." : await send(form);
  button.disabled = false;
});
