// Progressive enhancement: adds the filter, and expands link targets and printed topics.
const topics = [...document.querySelectorAll(".topic")];
const filterInput = document.querySelector("#filter");
const textCache = new WeakMap();
const normalizeText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function containsTerms(element, terms) {
  if (!textCache.has(element)) textCache.set(element, normalizeText(element.textContent));
  return terms.every((term) => textCache.get(element).includes(term));
}

// Hides the `elements` that lack `terms`. If none matches, the parent did, so all stay visible.
function filterElements(elements, terms) {
  const matches = new Set(elements.filter((element) => containsTerms(element, terms)));
  for (const element of elements) element.hidden = matches.size > 0 && !matches.has(element);
}

function applyFilter() {
  const terms = normalizeText(filterInput.value).split(/\s+/).filter(Boolean);
  const matches = topics.filter((topic) => !(topic.hidden = !containsTerms(topic, terms)));
  const shouldExpand = terms.length > 0 && matches.length <= 5;
  for (const topic of matches) {
    const events = [...topic.querySelectorAll(".event")];
    const eventTerms = containsTerms(topic.firstElementChild, terms) ? [] : terms;
    topic.open = shouldExpand;
    filterElements(events, eventTerms);
    for (const event of events) {
      const storyTerms = containsTerms(event.firstElementChild, eventTerms) ? [] : eventTerms;
      filterElements([...event.querySelectorAll("li")], storyTerms);
      if (shouldExpand && eventTerms.length > 0) event.open = true;
    }
  }
  const output = document.querySelector("output");
  const status = output.dataset.some.replace("{}", matches.length).replace("{}", topics.length);
  output.value = terms.length === 0 ? "" : matches.length > 0 ? status : output.dataset.none;
}

function expandTarget(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target?.matches("details")) return;
  if (target.closest("[hidden]")) {
    filterInput.value = "";
    applyFilter();
  }
  target.open = target.closest(".topic").open = true;
  target.scrollIntoView();
}

if (filterInput) {
  filterInput.parentElement.hidden = false;
  filterInput.addEventListener("input", applyFilter);
  for (const card of document.querySelectorAll(".card")) {
    card.addEventListener("click", () => expandTarget(card.hash));
  }
  expandTarget(location.hash);
}

// A collapsed <details> prints without its content, so expand the first visible topics.
let expandedForPrint = [];
addEventListener("beforeprint", () => {
  const firstTopics = topics.filter((topic) => !topic.hidden).slice(0, 20);
  expandedForPrint = firstTopics.filter((topic) => !topic.open);
  for (const topic of expandedForPrint) topic.open = true;
});
addEventListener("afterprint", () => {
  for (const topic of expandedForPrint) topic.open = false;
});
