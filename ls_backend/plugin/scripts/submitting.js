// Submit waits a moment for answers, asks about the prompts that are left, and never saves one.

import { dropLateAnswers, isBusy } from "./backend.js";
import { inAction, openAnnotation, store } from "./editor.js";
import { discardFound, keptIn } from "./found.js";
import { askQuestion, showMessage } from "./messages.js";
import { pendingIn } from "./pending.js";
import { promptsIn, removePrompts } from "./prompts.js";
import { removeSecondLabels } from "./rows.js";
import { cancelSearch, isSearching } from "./similar.js";
import { inOneStep } from "./undo.js";

const PATIENCE_MS = 3000;
const CHECK_MS = 50;

let deciding = false;

/**
 * @param {Annotation} annotation
 * @param {() => void} refresh
 * @returns {Promise<boolean>} Whether the editor may save.
 */
export async function maySubmit(annotation, refresh) {
  if (deciding) return false;
  deciding = true;
  const goesOn = await waitOrAsk(annotation, refresh).finally(() => (deciding = false));
  if (openAnnotation() !== annotation) return false;
  if (goesOn) {
    inOneStep(annotation, () => {
      removePrompts(annotation, promptsIn(annotation));
      removeSecondLabels(annotation);
    });
    // The editor checked this before the late answers came and the prompts went.
    const isEmpty = store().hasInterface("annotations:deny-empty") && annotation.regions.length === 0;
    if (isEmpty) showMessage("Not submitted. This project takes no empty annotations.");
    if (!isEmpty && annotation.validate()) {
      dropLateAnswers();
      cancelSearch(annotation);
      discardFound(annotation);
      return true;
    }
  }
  // Otherwise the editor would never save this draft again.
  inAction(annotation, () => (annotation.submissionStarted = 0));
  annotation.autosave?.();
  return false;
}

/**
 * The question goes away by itself if all is answered while it shows.
 * @param {Annotation} annotation
 * @param {() => void} refresh
 */
async function waitOrAsk(annotation, refresh) {
  const patienceEnds = performance.now() + PATIENCE_MS;
  /** @type {ReturnType<typeof askQuestion> | undefined} */
  let question;
  try {
    for (let pause = 0; ; pause = CHECK_MS) {
      await new Promise((resume) => setTimeout(resume, pause));
      if (openAnnotation() !== annotation || question?.choice() === false) return false;
      refresh();
      if (isBusy() && performance.now() < patienceEnds) continue;
      const open = whatIsOpen(annotation);
      if (!open || question?.choice()) return true;
      question ??= askQuestion("Keep working", "Submit anyway");
      question.say(`${open} If you submit now, that work is left out.`);
    }
  } finally {
    question?.close();
  }
}

/** @param {Annotation} annotation */
function whatIsOpen(annotation) {
  const objects = pendingIn(annotation);
  const suggested = objects.filter(({ state }) => state === "answered").length;
  const boxes = objects.filter(({ state, hasBox }) => state !== "answered" && hasBox).length;
  const clicks = objects.length - suggested - boxes;
  /** @type {(count: number, one: string, several: string) => string[]} */
  const counted = (count, one, several) => (count > 0 ? [`${count} ${count === 1 ? one : several}`] : []);
  return [
    ...counted(boxes, "box has no answer.", "boxes have no answer."),
    ...counted(clicks, "click has no answer.", "clicks have no answer."),
    ...counted(suggested + keptIn(annotation).length, "suggestion is not accepted.", "suggestions are not accepted."),
    ...(isSearching(annotation) ? ["The search for similar objects has no answer."] : []),
  ].join(" ");
}
