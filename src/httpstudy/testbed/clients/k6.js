// One request, again and again, as the LOAD_ variables in clients.toml describe it.
import exec from "k6/execution";
import http from "k6/http";

const env = __ENV;
if (env.LOAD_ALPN === "h2c") throw new Error("k6 speaks HTTP/2 only over TLS");

const users = Number(env.LOAD_CONNECTIONS);
const closed = { executor: "constant-vus", vus: users };
const fixed = {
  executor: "constant-arrival-rate",
  rate: Math.round(env.LOAD_RATE_PER_S * 1000), // it must be a whole number
  timeUnit: "1000s",
  preAllocatedVUs: users,
};
const times = { duration: `${env.LOAD_DURATION_S}s`, gracefulStop: `${env.LOAD_TIMEOUT_S}s` };

export const options = {
  scenarios: { load: { ...(env.LOAD_RATE_PER_S ? fixed : closed), ...times } },
  discardResponseBodies: true,
  insecureSkipTLSVerify: true,
  summaryTrendStats: ["avg", "med", "p(90)", "p(99)"],
};

const body = env.LOAD_BODY_FILE ? open(env.LOAD_BODY_FILE, "b") : null;
const params = { headers: {}, redirects: 0, timeout: `${env.LOAD_TIMEOUT_S}s` };
for (const line of env.LOAD_HEADERS ? env.LOAD_HEADERS.split("\n") : []) {
  const colon = line.indexOf(":");
  params.headers[line.slice(0, colon)] = line.slice(colon + 1).trim();
}
if (env.LOAD_EXPECT_STATUS) {
  params.responseCallback = http.expectedStatuses(...env.LOAD_EXPECT_STATUS.split(",").map(Number));
}

export default function () {
  const reply = http.request(env.LOAD_METHOD, env.LOAD_URL, body, params);
  if (env.LOAD_ALPN === "h2" && reply.proto.startsWith("HTTP/1")) {
    exec.test.abort("the server does not speak HTTP/2");
  }
}

export function handleSummary(summary) {
  return { stdout: JSON.stringify({ metrics: summary.metrics }) };
}
