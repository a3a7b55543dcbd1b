// The dialog in which a finished survey is given its place on the Earth.

import { $ } from "./dom.js";
import { post, say } from "./orders.js";

export function positionDialog(map) {
  const dialog = $("position-dialog"), form = dialog.querySelector("form"), refused = form.querySelector(".refused");
  $("position").onclick = () => {
    form.querySelector("h2").textContent = `The start of segment ${map.segment}`;
    refused.textContent = "";
    dialog.showModal();
  };
  form.querySelector("[type=button]").onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    const given = [...new FormData(form)].filter(([, text]) => text.trim()).map(([name, text]) => [name, degrees(text)]);
    const { refusal } = given.length ? await post({ position: Object.fromEntries(given), segment: map.segment }) : { refusal: "nothing was given" };
    if (refusal) return (refused.textContent = `Not placed: ${refusal}`);
    dialog.close();
    say(`Segment ${map.segment} is on the Earth`);
  };
}

/** With a decimal point or comma. Other text goes as it is, to be refused by its field's name. */
function degrees(text) {
  const number = Number(text.replace(",", ".").replace("−", "-").replace("°", ""));
  return Number.isFinite(number) ? number : text;
}
