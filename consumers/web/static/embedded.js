// Gives the views the data that was saved in the page.

const { snapshots: models, ...saved } = JSON.parse(document.getElementById("data").textContent);

watchSelection(() => {
  const { stream, model } = models.length === 1 ? models[0] : selection();
  const snapshot = models.find((each) => each.stream === stream && each.model === model);
  const { segment, value } = selection();
  draw({ ...saved, history: NO_HISTORY, explained: saved.periods, models, snapshot, chosen: { stream, model, segment, value } });
});
