// Lists what is wrong with the layout of the page, at the window's width.
(() => {
  const faults = [];
  const all = (selector) => [...document.querySelectorAll(selector)];
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is wider than the window");
  if (document.images.length > 0 || document.scripts.length > 1) faults.push("a name became markup");
  for (const error of all(".panels .error")) faults.push(error.innerText);
  for (const bar of all(".columns > a")) if (!/\d/.test(bar.ariaLabel)) faults.push("a bar has no label");
  for (const chart of all(".chart")) {
    const downloads = chart.closest(".panel").querySelectorAll("a[download][href*='chart=']");
    if (downloads.length !== 2) faults.push("a chart lacks a download");
  }
  for (const heading of innerWidth < 400 ? all("th[aria-sort], th.key") : []) {
    const edge = heading.closest(".scroll").getBoundingClientRect().right;
    if (heading.getBoundingClientRect().right > edge + 1) faults.push(heading.innerText + " is off screen");
  }
  for (const label of all("dt, th, h2, h3, label, nav a, .figures dd")) {
    const texts = document.createTreeWalker(label, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      for (const word of texts.currentNode.data.matchAll(/\w+/g)) {
        const range = new Range();
        range.setStart(texts.currentNode, word.index);
        range.setEnd(texts.currentNode, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) faults.push(word[0] + " is broken");
      }
    }
  }
  return faults;
})()
