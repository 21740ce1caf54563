// The plugin's pieces of page: a passing message, a standing notice, a hint under the image, and a question.
// They use nothing of the editor's, so a message still shows when the editor is not what the plugin expects.

const MESSAGE_MS = 8000;
const ROOM_FOR_BOTTOM_BAR = 90;
const PANEL_STYLE = `max-width: 80vw; padding: 6px 12px; border-radius: 6px; color: #fff; font-size: 14px;
  line-height: 20px;`;
const FLOATING_STYLE = "position: fixed; z-index: 1000; transform: translateX(-50%); pointer-events: none;";
const BUTTON_STYLE = "margin-left: 12px; border-radius: 4px; font: inherit; cursor: pointer; pointer-events: auto;";

/** @type {<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, style: string, properties?: object) => HTMLElementTagNameMap[Tag]} */
function element(tag, style, properties) {
  const made = Object.assign(document.createElement(tag), properties);
  made.style.cssText = style;
  return made;
}

const top = element("div", `${FLOATING_STYLE} left: 50%; top: 8px; display: grid; gap: 4px; justify-items: center;`);
const message = element("div", `${PANEL_STYLE} background: #a8231b;`, { id: "polysnap-message", role: "alert" });
const notice = element("div", `${PANEL_STYLE} background: #8a5300;`, { id: "polysnap-notice", role: "status" });

const hintText = element("span", "");
const hintSlider = element("input", "width: 160px; margin-left: 12px; pointer-events: auto;", { type: "range" });
// While an input has the focus, the editor's hotkeys are off.
hintSlider.onpointerup = () => setTimeout(() => hintSlider.blur());
const hintButtons = element("span", "");
const HINT_STYLE = `display: flex; align-items: center; background: #222d; white-space: nowrap;
  font-variant-numeric: tabular-nums;`;
const hint = element("div", `${FLOATING_STYLE} ${PANEL_STYLE} ${HINT_STYLE}`, { id: "polysnap-hint" });
hint.append(hintText, hintSlider, hintButtons);

let messageTimer = 0;

/** @type {(panel: HTMLElement, text: string) => void} */
function showAtTop(panel, text) {
  if (panel.textContent !== text) panel.textContent = text;
  if (!top.isConnected) document.body.append(top);
  if (!panel.isConnected) top.append(panel);
}

/** @param {string} text */
export function showMessage(text) {
  showAtTop(message, text);
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => message.remove(), MESSAGE_MS);
}

/** @param {string} text Empty to take the notice away. */
export function showNotice(text) {
  if (text) showAtTop(notice, text);
  else notice.remove();
}

/**
 * @param {string} text
 * @param {DOMRect} imageArea
 * @param {Map<string, () => unknown>} buttons By label.
 * @param {Slider} [slider]
 */
export function showHint(text, imageArea, buttons, slider) {
  if (hintText.textContent !== text) hintText.textContent = text;
  // A button that was replaced between a press and its release would miss the click.
  if (hintButtons.textContent !== [...buttons.keys()].join("")) hintButtons.replaceChildren(...[...buttons].map(button));
  hintSlider.style.display = slider ? "" : "none";
  if (slider) {
    const { label, max, value, onSlide } = slider;
    Object.assign(hintSlider, { ariaLabel: label, title: label, max, value });
    hintSlider.oninput = () => onSlide(hintSlider.valueAsNumber);
  }
  if (!hint.isConnected) document.body.append(hint);
  // It can be wider than the image, and its buttons would then take clicks that are meant for a tool.
  const rightLimit = document.querySelector(".lsf-toolbar")?.getBoundingClientRect().left || innerWidth;
  const halfWidth = hint.offsetWidth / 2;
  const centre = Math.min(imageArea.left + imageArea.width / 2, rightLimit - halfWidth);
  hint.style.left = `${Math.max(centre, halfWidth)}px`;
  hint.style.top = `${Math.min(imageArea.bottom + 6, innerHeight - ROOM_FOR_BOTTOM_BAR)}px`;
}

/** @param {[string, () => unknown]} labelAndListener */
const button = ([textContent, listener]) =>
  element("button", `${BUTTON_STYLE} padding: 0 8px; border: 0; background: #fff; color: #222;`, {
    type: "button",
    textContent,
    // The second half of a double click would hit whichever button has taken this one's place.
    onclick: (/** @type {MouseEvent} */ event) => event.detail < 2 && void listener(),
    // With the focus, it would take the next Enter or space.
    onmousedown: (/** @type {Event} */ event) => event.preventDefault(),
  });

export function hideHint() {
  hint.remove();
}

/**
 * Enter and Esc both give `no`, so that a second Ctrl+Enter loses nothing.
 * @param {string} no
 * @param {string} yes
 */
export function askQuestion(no, yes) {
  const style =
    "margin: auto; max-width: 28em; padding: 20px; border: 0; border-radius: 8px; background: #fff; color: #222;";
  const dialog = element("dialog", style, { id: "polysnap-question" });
  const text = element("p", "margin: 0 0 16px; font-size: 16px;");
  const form = element("form", "text-align: right;", { method: "dialog" });
  const buttonStyle = `${BUTTON_STYLE} padding: 6px 12px; border: 1px solid #888; background: #fff; color: inherit;`;
  form.append(...[no, yes].map((label) => element("button", buttonStyle, { textContent: label, value: label })));
  dialog.append(text, form);
  // Keeps the editor's hotkeys quiet.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  document.body.append(dialog);
  dialog.showModal();
  return {
    /** Null until the annotator has answered. */
    choice: () => (dialog.open ? null : dialog.returnValue === yes),
    say: (/** @type {string} */ words) => text.textContent !== words && (text.textContent = words),
    close: () => dialog.remove(),
  };
}
