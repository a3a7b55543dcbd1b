// The buttons that give the operator a file. Each has all that has been typed or ordered by then.

import { $, element } from "./dom.js";

export function fileButtons(labels, review) {
  $("export").onclick = async () => {
    await review.settled;
    const typed = new Map(labels.unsaved), ids = new Set([...typed.keys(), ...review.verdicts.keys()]);
    const edits = Object.fromEntries([...ids].map((id) => [id, [typed.get(id) ?? null, review.verdicts.get(id) ?? null]]));
    element("a", { href: `contacts.csv?${encodeURIComponent(JSON.stringify(edits))}`, download: "contacts.csv" }).click();
  };
  $("report").onclick = async () => {
    const tab = open(); // now, as a browser lets only a click do that
    tab.document.body.textContent = "Making the report and the GIS files";
    await Promise.all([review.settled, labels.send()]);
    tab.location = new URL("report.html", location);
  };
}
