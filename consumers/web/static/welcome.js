// How to send the first event.

function firstEvent({ task, classes }) {
  if (task === "regression") return { y_true: 3.5, y_pred: 3.2 };
  const [one, other] = classes ?? (task === "binary" ? [0, 1] : ["cat", "dog"]);
  return task === "binary" ? { y_true: other, y_score: 0.93 } : { y_true: one, y_pred: one };
}

const inPython = (value) => (typeof value === "boolean" ? (value ? "True" : "False") : JSON.stringify(value));
const inShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const snippet = (language, text) => h("pre", { tabindex: 0, "data-key": language }, h("code", text));

function pythonExample(service) {
  const endpoint = service.ingest.replace(/0\.0\.0\.0|\[::\]/, location.hostname);
  const fields = Object.entries(firstEvent(service)).map(([name, value]) => `${name}=${inPython(value)}`);
  const keys = service.keys ? 'keys = {"key": "client.key_secret", "server_key": "service.key"}\n' : "";
  return [
    service.keys && h("p", prose("This service takes events only from clients whose keys it allows. Run `streameval keygen client`, "
      + "copy `client.key` into the service's `--allow` folder, and bring the service's public key here as `service.key`.")),
    h("p", "Send one from Python, and its model appears here:"),
    snippet("python", `from streameval.consumers import Producer

${keys}with Producer(${inPython(endpoint)}, stream=${inPython(service.stream)}, model="v1"${keys && ", **keys"}) as producer:
    producer.log(${fields.join(", ")})`),
  ];
}

function curlExample({ service, http_write: writing }) {
  const event = JSON.stringify({ stream: service.stream, model: "v1", ...firstEvent(service) });
  const url = new URL("api/events", location.origin + location.pathname).href;
  const token = writing === "token" ? ' -H "Authorization: Bearer $TOKEN"' : "";
  return [
    h("p", `${service.ingest ? "Or send" : "Send"} one over HTTP`, token && prose(", with `TOKEN` set to the token for writing"), ":"),
    snippet("curl", `curl ${inShell(url)} -H 'Content-Type: application/json'${token} \\\n  -d ${inShell(event)}`),
  ];
}

function welcomeCard({ live, status }) {
  const examples = live ? [status.service.ingest && pythonExample(status.service), status.http_write !== "off" && curlExample(status)] : [];
  return card("welcome", "No predictions yet", { size: "full" }, examples.some(Boolean) ? examples
    : live && h("p", "Models appear here once their events reach the service's inputs."));
}
