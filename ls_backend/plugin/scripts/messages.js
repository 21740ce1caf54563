// The plugin's two pieces of page: a passing message, and the hint that says what a click refines.
// They use nothing of the editor's, so a message still shows when the editor is not what the plugin expects.

const MESSAGE_MS = 8000;
const ROOM_FOR_BOTTOM_BAR = 90;
const PANEL_STYLE = `position: fixed; z-index: 1000; transform: translateX(-50%); max-width: 80vw; padding: 6px 12px;
  border-radius: 6px; color: #fff; font-size: 14px; line-height: 20px; pointer-events: none;`;

const message = document.createElement("div");
message.id = "polysnap-message";
message.setAttribute("role", "alert");
message.style.cssText = `${PANEL_STYLE} left: 50%; top: 56px; background: #a8231b;`;

const hintText = document.createElement("span");
const hintButton = document.createElement("button");
hintButton.type = "button";
hintButton.textContent = "Next object (Esc)";
hintButton.style.cssText = `margin-left: 12px; padding: 0 8px; border: 0; border-radius: 4px; background: #fff;
  color: #222; font: inherit; cursor: pointer; pointer-events: auto;`;
const hint = document.createElement("div");
hint.id = "polysnap-hint";
hint.style.cssText = `${PANEL_STYLE} background: #222d; white-space: nowrap;`;
hint.append(hintText, hintButton);

let messageTimer = 0;

/** @param {string} text */
export function showMessage(text) {
  message.textContent = text;
  document.body.append(message);
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => message.remove(), MESSAGE_MS);
}

/**
 * @param {string} text
 * @param {DOMRect} imageArea
 * @param {() => void} onNextObject
 */
export function showHint(text, imageArea, onNextObject) {
  if (hintText.textContent !== text) hintText.textContent = text;
  hintButton.onclick = onNextObject;
  hint.style.left = `${imageArea.left + imageArea.width / 2}px`;
  hint.style.top = `${Math.min(imageArea.bottom + 6, innerHeight - ROOM_FOR_BOTTOM_BAR)}px`;
  if (!hint.isConnected) document.body.append(hint);
}

export function hideHint() {
  hint.remove();
}
