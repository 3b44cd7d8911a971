// The lists of what a review tried. The page holds them whole, so they can be read without this.

for (const filter of document.querySelectorAll("#review .filter")) {
  const section = filter.closest("section"), status = section.querySelector("output");
  const lists = [...section.querySelectorAll(".list")];
  filter.hidden = false;
  filter.oninput = () => {
    const words = wordsOf(filter.value);
    let shown = 0, all = 0;
    for (const list of lists) {
      const lead = list.querySelector("summary").textContent, items = [...list.querySelectorAll("li")];
      for (const item of items) item.hidden = !words.every((word) => plainly(`${lead} ${item.textContent}`).includes(word));
      const left = items.filter((item) => !item.hidden).length;
      list.hidden = !left;
      list.open ||= words.length > 0;
      shown += left;
      all += items.length;
    }
    status.textContent = words.length ? `${shown} of ${all} match.` : "";
  };
}
