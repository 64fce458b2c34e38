// The dialog in which another label is chosen.

function chooseLabel(item, onChoose) {
  const [dialog, input, list] = ["relabel-dialog", "label-search", "label-choices"].map(byId);
  let choices, active;
  const choose = (label) => {
    dialog.close();
    onChoose(label);
  };
  const option = ({ label, fresh }, i) =>
    html(
      "div",
      {
        id: `choice-${i}`,
        role: "option",
        "aria-selected": `${i === active}`,
        click: () => choose(label),
      },
      fresh && html("span", { class: "muted" }, "New label: "),
      label,
    );
  const draw = () => {
    put(list, choices.map(option)).children[active]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", active < 0 ? "" : `choice-${active}`);
  };
  input.oninput = () => {
    const typed = input.value.trim();
    const offer = kind().choices(typed, item);
    choices = offer.choices;
    // Enter alone picks nothing, and a typing slip does not make a new label.
    active = typed && choices.length && !choices[0].fresh ? 0 : -1;
    put(byId("label-refusal"), offer.refusal);
    draw();
  };
  input.onkeydown = (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(by || event.key === "Enter")) return;
    event.preventDefault();
    if (!by) return !event.repeat && choices[active] && choose(choices[active].label);
    active = Math.min(Math.max(active + by, 0), choices.length - 1);
    draw();
  };
  input.value = "";
  dialog.showModal();
  input.oninput();
}
