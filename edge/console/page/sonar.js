// The live sonar's range window, gain and frequency, and who controls it.

const form = document.getElementById("sonar-form"), hold = document.getElementById("hold");

/** Sets up the sonar's form, and returns the function that shows its status there. */
export function sonarForm(order) {
  const { near, far, gain, frequency } = form.elements;
  let editing = false, released = false;
  form.oninput = () => (editing = true);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const window = [near.valueAsNumber, far.valueAsNumber];
    await order({ window, gain_db: gain.valueAsNumber, frequency: frequency.value || null }, "Sent to the sonar");
    editing = false;
  };
  hold.onclick = () => order({ in_control: released }, released ? "Taking control once the sonar is free" : "The vehicle leaves the sonar alone");
  return (sonar) => {
    form.hidden = !sonar;
    if (!sonar) return;
    released = !(sonar.in_control || sonar.wants_control);
    hold.textContent = released ? "Take control" : sonar.in_control ? "Let go" : "Cancel taking control";
    if (editing) return;
    [near.value, far.value] = sonar.window ?? ["", ""];
    [gain.value, frequency.value] = [sonar.gain_db ?? "", ""];
    frequency.options[0].textContent = `Frequency: ${sonar.frequency ?? "unknown"}`;
  };
}
