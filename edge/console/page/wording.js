// Positions, times and contacts, as the page writes them.

export function position({ latitude, longitude, uncertainty }) {
  return `${latitude.toFixed(7)}, ${longitude.toFixed(7)}${uncertainty ? ` ± ${uncertainty.toFixed(1)} m` : ""}`;
}

/** Pictures have no clock, and count seconds from their first. */
export function moment(utc, seconds) {
  return utc ? utc.replace("T", " ").replace("Z", " UTC") : `${seconds.toFixed(1)} s`;
}

/** Four lines. What was not measured is left out. */
export function contactFacts(contact) {
  const { x, y, segment, length, width, height, depth, sightings, confidence, utc, first_time: time } = contact;
  const plan = [length, width].filter((each) => each !== null).map((each) => each.toFixed(2)).join(" × ");
  const known = (...parts) => parts.filter(Boolean).join(", ");
  return [
    known(plan && `${plan} m`, height !== null && `${height.toFixed(2)} m high`),
    contact.latitude === null ? `x ${x.toFixed(2)}, y ${y.toFixed(2)} in segment ${segment}` : position(contact),
    sightings ? moment(utc, time) : "Added by the operator",
    known(sightings && `Score ${confidence.toFixed(2)}`, depth !== null && `${depth.toFixed(1)} m deep`),
  ].filter(Boolean).join("\n");
}
