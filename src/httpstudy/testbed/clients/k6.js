// One request, again and again, as the LOAD_ variables in clients.toml describe it.
import { check } from "k6";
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
const longestWait = Number(env.LOAD_TIMEOUT_S) + 1; // so that the last request can time out
const times = { duration: `${env.LOAD_DURATION_S}s`, gracefulStop: `${longestWait}s` };

export const options = {
  scenarios: { load: { ...(env.LOAD_RATE_PER_S ? fixed : closed), ...times } },
  discardResponseBodies: !env.LOAD_EXPECT_BODY,
  insecureSkipTLSVerify: true,
  summaryTrendStats: ["avg", "med", "p(90)", "p(99)"],
};

const body = env.LOAD_BODY_FILE ? open(env.LOAD_BODY_FILE, "b") : null;
const params = { headers: {}, redirects: 0, timeout: `${env.LOAD_TIMEOUT_S}s` };
for (const line of env.LOAD_HEADERS ? env.LOAD_HEADERS.split("\n") : []) {
  const colon = line.indexOf(":");
  params.headers[line.slice(0, colon)] = line.slice(colon + 1).trim();
}
const anySuccess = Array.from({ length: 100 }, (_, index) => 200 + index);
const statuses = env.LOAD_EXPECT_STATUS ? env.LOAD_EXPECT_STATUS.split(",").map(Number) : anySuccess;
params.responseCallback = http.expectedStatuses(...statuses);

function isRight(reply) {
  if (reply.error || !statuses.includes(reply.status)) return false;
  return !env.LOAD_EXPECT_BODY || (reply.body || "").includes(env.LOAD_EXPECT_BODY);
}

// When a used connection closes with no reply, Go sends a GET again, and k6 does not say so. The
// wait for the new connection is then part of both `blocked` and `duration`, which otherwise follow
// each other. So their sum can pass the time that the call took only if the request was sent again.
function wasSentAgain(reply, tookMs) {
  const { blocked, connecting, duration } = reply.timings;
  return reply.proto.startsWith("HTTP/1") && connecting === 0 && blocked + duration > tookMs;
}

export default function () {
  const { LOAD_METHOD: method, LOAD_URL: url } = env;
  const instance = exec.instance;
  const startMs = instance.currentTestRunDuration;
  const reply = http.request(method, url, body, params);
  const tookMs = instance.currentTestRunDuration - startMs;
  check(reply, { "answered rightly": isRight(reply) && !wasSentAgain(reply, tookMs) });
  if (env.LOAD_ALPN === "h2" && reply.proto.startsWith("HTTP/1")) {
    exec.test.abort("the server does not speak HTTP/2");
  }
}

export function handleSummary(summary) {
  return { stdout: JSON.stringify({ metrics: summary.metrics }) };
}
