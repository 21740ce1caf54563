// Counts in `window.updates` the previews that were painted, and keeps their requests in `window.previews`.
() => {
  Object.assign(window, { updates: 0, previews: [] });
  let isUnpainted = false;

  const fetchUncounted = window.fetch;
  window.fetch = async (url, init) => {
    const response = await fetchUncounted(url, init);
    const body = String(url).includes("interactive-annotating") && JSON.parse(init.body);
    if (body?.context?.preview && (await response.clone().json()).data?.preview?.length) {
      window.previews.push(body.context);
      isUnpainted = true;
    }
    return response;
  };

  const stage = Htx.annotationStore.selected.names.get("image").stageRef;
  stage.findOne(".selection-regions-layer").on("draw", () => {
    if (isUnpainted) window.updates += 1;
    isUnpainted = false;
  });
}
