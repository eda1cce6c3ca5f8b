// Draw the page again now and then, but never while another run is due or a list is open.
// It is a run of the whole page: that of a fragment can blank the page if it meets another.
const refresh = (window.spanwatchRefresh ??= {});

export default function ({ data: [everyS], setTriggerValue }) {
  clearInterval(refresh.timer);
  refresh.due = false;
  if (!everyS) return undefined;
  const timer = (refresh.timer = setInterval(() => {
    const busy = !document.querySelector("[data-test-script-state=notRunning]") || document.querySelector("[role=listbox]");
    if (refresh.due || refresh.paused || busy || document.hidden) return;
    refresh.due = true;
    setTriggerValue("tick", true);
  }, everyS * 1000));
  return () => clearInterval(timer);
}
