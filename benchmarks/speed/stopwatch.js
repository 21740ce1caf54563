// Sets `window.lap` to the milliseconds from releasing the mouse to the first paint of what the backend answered.
() => {
  const stage = Htx.annotationStore.selected.names.get("image").stageRef;
  // Polygons are drawn as lines, and masks as images that load a while after the answer.
  const shapesIn = (node) => [
    ...node.find("._transformable").filter((shape) => shape.points).map((line) => String(line.points())),
    ...node.find("Image").map((picture) => picture.image()).filter((image) => image?.width),
  ];
  let released, beforeAnswer;
  addEventListener("pointerup", (event) => ([released, beforeAnswer, window.lap] = [event.timeStamp, null, null]), true);

  const fetchUntimed = window.fetch;
  window.fetch = async (url, init) => {
    const response = await fetchUntimed(url, init);
    const isAnswer = String(url).includes("interactive-annotating") && !JSON.parse(init.body).context.prepare;
    if (isAnswer) beforeAnswer = new Set(shapesIn(stage));
    return response;
  };

  const layers = Object.getPrototypeOf(stage.getLayers()[0]);
  const drawUntimed = layers.drawScene;
  layers.drawScene = function (...args) {
    const outcome = drawUntimed.apply(this, args);
    const isNew = beforeAnswer && !window.lap && shapesIn(this).some((shape) => !beforeAnswer.has(shape));
    if (isNew) window.lap = performance.now() - released;
    return outcome;
  };
}
