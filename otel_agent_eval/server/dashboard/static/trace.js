// The record page: folding the tree, choosing a span, and opening a claim's evidence.

const tree = document.querySelector("#tree");
const panel = document.querySelector("#span");
const rows = [...(tree?.children ?? [])];
const bySpan = new Map(rows.map((row) => [row.dataset.span, row]));
let selected = tree?.querySelector("[aria-selected=true]");
let loading;

const level = (row) => Number(row.getAttribute("aria-level"));
const plain = (text) => text.replace(/\s+/g, " ").toLowerCase();
const isOpen = (row) => row.getAttribute("aria-expanded") === "true";
const isParent = (row) => row.hasAttribute("aria-expanded");
const parentOf = (row) => rows.slice(0, rows.indexOf(row)).findLast((each) => level(each) < level(row));

function layOut() {
  const wanted = plain(document.querySelector("#find").value.trim());
  let closedAt = Infinity;
  for (const row of rows) {
    const isFolded = level(row) > closedAt;
    if (!isFolded) closedAt = isParent(row) && !isOpen(row) ? level(row) : Infinity;
    const hidden = wanted ? !plain(`${row.children[1].textContent} ${row.dataset.error ?? ""}`).includes(wanted) : isFolded;
    if (row.hidden !== hidden) row.hidden = hidden;
  }
  const found = rows.filter((row) => !row.hidden).length;
  const tally = found ? `${found} of ${rows.length} spans` : "No span has that in its name or its error.";
  document.querySelector("#found").textContent = wanted ? tally : "";
  // Tab must reach the tree even when the chosen span is folded away.
  tree.querySelectorAll("a:not([tabindex])").forEach((row) => row.setAttribute("tabindex", -1));
  (selected.hidden ? rows.find((row) => !row.hidden) : selected)?.removeAttribute("tabindex");
}

function unfold(parents, open) {
  for (const row of parents) row.setAttribute("aria-expanded", open);
  layOut();
}

function scrollTo(row) {
  const isInView = row.offsetTop >= tree.scrollTop && row.offsetTop + row.offsetHeight <= tree.scrollTop + tree.clientHeight;
  if (!isInView) tree.scrollTop = row.offsetTop - tree.clientHeight / 2;
}

function remember(name, value) {
  const query = new URLSearchParams(location.search);
  query.set(name, value);
  history.replaceState(null, "", `?${query}`); // a whole address would lack the password, if it has one
}

async function choose(row) {
  selected.removeAttribute("aria-selected");
  selected = row;
  row.setAttribute("aria-selected", true);
  const ancestors = [];
  if (row.hidden) {
    document.querySelector("#find").value = "";
    for (let above = parentOf(row); above; above = parentOf(above)) ancestors.push(above);
  }
  unfold(ancestors, true);
  scrollTo(row);

  loading?.abort();
  const { signal } = (loading = new AbortController());
  panel.setAttribute("aria-busy", true);
  try {
    const response = await fetch(location.origin + tree.dataset.spans + row.dataset.span, { signal });
    if (!response.ok) throw new Error(response.statusText);
    panel.innerHTML = await response.text(); // our own template, which has escaped the span's text
    panel.scrollTop = 0;
    remember("span", row.dataset.span);
  } catch (error) {
    if (signal.aborted) return;
    panel.textContent = `This span could not be loaded: ${error.message}`;
  }
  panel.removeAttribute("aria-busy");
}

function openClaim(chosen) {
  for (const claim of document.querySelectorAll("[data-claim]")) {
    claim.setAttribute("aria-expanded", claim === chosen);
    document.getElementById(claim.getAttribute("aria-controls")).hidden = claim !== chosen;
  }
  remember("claim", chosen.dataset.claim);
}

function onClick(event) {
  const control = event.target.closest("[data-span], [data-claim], [data-unfold]");
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const { span, claim, unfold: open } = control.dataset;
  if (open) return unfold(rows.filter((row) => isParent(row) && (open === "true" || level(row) > 1)), open);
  if (event.target.matches("#tree i") && isParent(control)) return unfold([control], !isOpen(control));
  if (claim) openClaim(control);
  if (span) choose(bySpan.get(span));
  // On a phone the trace is further down the page.
  if (span && !claim && panel.getBoundingClientRect().top > innerHeight) tree.scrollIntoView();
}

function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const row = event.target;
  const shown = rows.filter((each) => !each.hidden);
  const place = shown.indexOf(row);
  const moves = {
    ArrowDown: () => shown[place + 1],
    ArrowUp: () => shown[place - 1],
    Home: () => shown[0],
    End: () => shown.at(-1),
    ArrowRight: () => isParent(row) && (isOpen(row) ? shown[place + 1] : unfold([row], true)),
    ArrowLeft: () => (isOpen(row) ? unfold([row], false) : parentOf(row)),
  };
  if (!moves[event.key]) return;
  event.preventDefault();
  const next = moves[event.key]();
  if (next) {
    choose(next);
    next.focus();
  }
}

if (tree) {
  document.addEventListener("click", onClick);
  tree.addEventListener("keydown", onKey);
  document.querySelector("#find").addEventListener("input", layOut);
  // With no span asked for or at fault, the root is chosen, and a failure may be far below it.
  scrollTo((selected === rows[0] && tree.querySelector(".failed")) || selected);
}
