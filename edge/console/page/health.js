// The vehicle's figures, and the alarm for whenever the page does not show what the vehicle sees now.

import { $, element, tell } from "./dom.js";
import { position } from "./wording.js";

const STALE_STATUS = 2.5, STALE_FRAME = 2;
const times = (count) => (count === 1 ? "once" : `${count} times`);

export function soundAlarm(text) {
  tell($("alarm"), text);
  document.body.classList.toggle("stale", Boolean(text));
  document.title = `${text ? "STALE: " : ""}aris-edge console`;
}

/** Shows the vehicle's figures and warnings, and returns whether the latest frame is fresh. */
export function showHealth(state) {
  const alarm = state.live ? alarmFor(state) : "", { status, sonar, ages, result } = state;
  soundAlarm(alarm);
  const health = status?.health, heats = Object.values(health?.celsius ?? {});
  const sensors = Object.entries(status?.navigation.sensors ?? {}), pose = result?.pose;
  const warnings = [
    ...state.notices,
    status?.fault,
    ...(sonar?.notes ?? []),
    ...sensors.filter(([, own]) => own !== "in use").map(([name, own]) => `Navigation: ${name} ${own}`),
    ...(status?.navigation.notes ?? []),
    health?.throttled && "The board is throttled",
    status?.shedding.length && `Overload: leaving out the ${status.shedding.join(" and the ")}`,
    status?.map_restarts && `The map's process has failed ${times(status.map_restarts)}`,
    state.restarts && `The vehicle has restarted ${times(state.restarts)}`,
  ];
  tell($("warning"), warnings.filter(Boolean).join(" · "));
  $("state").className = `live-only ${($("state").textContent = !status || ages.status > STALE_STATUS ? "unknown" : status.state)}`;
  const figures = status && {
    Rate: `${status.rate.toFixed(1)} Hz`,
    Latency: status.latency_ms ? `${status.latency_ms.map((each) => each.toFixed(0)).join(" / ")} ms` : "none",
    Age: ages.result === undefined ? "none" : `${ages.result.toFixed(2)} s`,
    Dropped: status.dropped,
    Match: pose ? (pose.reckoned ? "dead reckoning" : pose.confidence.toFixed(2)) : "none",
    ...(pose?.latitude != null && { Position: position(pose) }),
    ...(sonar && { Sonar: `${sonar.state}, ${sonar.incomplete} incomplete, ${sonar.lost} lost`, Recording: sonar.recording ? "yes" : "NO" }),
    ...(heats.length && { Board: `${Math.max(...heats)} °C ${health.power_mode ?? ""}` }),
    ...(health?.free_mb != null && { Free: `${(health.free_mb / 1000).toFixed(1)} GB` }),
    "Back end": `${status.backend}, ${status.precision.toUpperCase()}`,
  };
  const row = ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  $("figures").replaceChildren(...Object.entries(figures ?? {}).map(row));
  return state.live && !alarm;
}

function alarmFor({ status, sonar, ages }) {
  if (!status && sonar) return `NO DATA: the vehicle's run has not started. Its sonar is ${sonar.state}.`;
  if (!status) return "NO DATA: nothing from the vehicle yet. Check that it is running, the address and the key.";
  if (status.state === "stopped") return "STOPPED: the vehicle's run has ended";
  if (ages.status > STALE_STATUS) return `STALE: nothing from the vehicle for ${ages.status.toFixed(0)} s`;
  if (status.state === "waiting") return `NO SONAR: the vehicle is getting no frames${status.sonar ? ` (${status.sonar.state})` : ""}`;
  if (ages.result === undefined) return "STALE: no frame has come yet";
  return ages.result > STALE_FRAME ? `STALE: this frame is ${ages.result.toFixed(0)} s old` : "";
}
