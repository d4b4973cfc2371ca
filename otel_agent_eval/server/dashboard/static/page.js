// What every page does: shortcut keys, marking wide tables, and noticing that the store has changed.

const POLL_MS = 3000;

function isTyping(target) {
  return target.matches("textarea, select, input:not([type=radio], [type=checkbox])");
}

// A control names its own key, in the attribute that also tells screen readers.
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) {
    event.preventDefault();
    target.form.requestSubmit();
  } else if (key === "Escape" && isTyping(target)) {
    target.blur();
  } else if (!(event.ctrlKey || event.metaKey || event.altKey || event.repeat || isTyping(target))) {
    const control = document.querySelector(`[aria-keyshortcuts="${CSS.escape(key)}"]`);
    if (!control) return;
    event.preventDefault();
    control.focus();
    const savesItself = control.matches("#rating :not(:checked)");
    if (!isTyping(control)) control.click();
    if (control.type === "radio" && !savesItself) control.dispatchEvent(new Event("rate", { bubbles: true }));
  }
});

// Rows that moved under a reader's pointer would mislead, so only an empty page reloads unasked.
async function watch() {
  const fresh = document.querySelector("#fresh");
  if (!document.hidden && fresh.hidden && !document.querySelector("#running")) {
    const response = await fetch(`${location.origin}/stamp`).catch(() => null);
    if (response?.ok && (await response.text()) !== document.body.dataset.stamp) {
      if (document.querySelector("#welcome")) location.reload();
      else fresh.hidden = false;
    }
  }
  setTimeout(watch, POLL_MS);
}

// A table may end neatly at the edge, and many browsers draw no scroll bar.
for (const table of document.querySelectorAll(".standings, .differences")) {
  const box = table.parentElement;
  const hint = Object.assign(document.createElement("p"), { className: "more", hidden: true });
  hint.textContent = "Scroll sideways for more columns →";
  box.before(hint);
  new ResizeObserver(() => (hint.hidden = box.scrollWidth <= box.clientWidth)).observe(box);
}

// Back may bring the page as it was left, with controls that were changed in order to leave it.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
document.querySelector("#fresh").addEventListener("click", () => location.reload());
if (document.body.dataset.stamp) setTimeout(watch, POLL_MS);
