// A list of names as chips. The hidden field holds the list, and what is typed but not yet added is sent beside it.

function names(box) {
  return box.querySelector("[type=hidden]").value.split(/\s*,\s*/).filter(Boolean);
}

function draw(box) {
  box.querySelectorAll(".chip").forEach((chip) => chip.remove());
  for (const name of names(box)) {
    const chip = Object.assign(document.createElement("button"), { type: "button", className: "chip", value: name });
    chip.textContent = name;
    chip.ariaLabel = `Remove ${name}`;
    box.querySelector("[list]").before(chip);
  }
}

function store(box, list) {
  const field = box.querySelector("[type=hidden]");
  field.value = [...new Set(list)].join(", ");
  draw(box);
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

function add(input, text = input.value) {
  input.value = "";
  store(input.parentElement, [...names(input.parentElement), ...text.split(/[\s,]+/).filter(Boolean)]);
}

function onTyping(type, handler) {
  document.addEventListener(type, (event) => event.target.matches?.(".chips [list]") && handler(event.target, event));
}

// A choice from the list arrives as input that no key made.
onTyping("input", (input, { inputType }) => {
  if (input.value.includes(",") || [undefined, "insertReplacementText"].includes(inputType)) add(input);
});
onTyping("keydown", (input, event) => {
  if (event.key === "Enter" && input.value) event.preventDefault(), add(input);
  if (event.key === "Backspace" && !input.value) store(input.parentElement, names(input.parentElement).slice(0, -1));
});
onTyping("paste", (input, event) => {
  event.preventDefault(); // a text field would run the lines of a pasted column together
  add(input, input.value + event.clipboardData.getData("text"));
});
document.addEventListener("click", ({ target }) => {
  const box = target.closest?.(".chips");
  if (target.matches?.(".chip")) store(box, names(box).filter((name) => name !== target.value));
  box?.querySelector("[list]").focus();
});

const drawIn = (root) => root.querySelectorAll?.(".chips").forEach(draw);
document.addEventListener("htmx:load", ({ target }) => drawIn(target));
drawIn(document);
