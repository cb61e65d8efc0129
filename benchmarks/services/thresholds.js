// 2.5 s on each route, judged by the thresholds in $THRESHOLDS.
import { check } from "k6";
import http from "k6/http";

const load = { executor: "constant-vus", vus: 4, duration: "2.5s", gracefulStop: "2s" };

export const options = {
  scenarios: {
    item: { ...load, env: { ROUTE: "item" } },
    search: { ...load, env: { ROUTE: "search" }, startTime: "2.5s" },
  },
  thresholds: JSON.parse(__ENV.THRESHOLDS),
  summaryTrendStats: ["med", "p(99)"],
};

export default function () {
  const reply = http.get(`http://127.0.0.1:${__ENV.PORT}/${__ENV.ROUTE}`, { timeout: "2s" });
  check(reply, { "has a body": ({ body }) => Boolean(body) });
}

export function handleSummary(summary) {
  return { stdout: JSON.stringify(summary.metrics) };
}
