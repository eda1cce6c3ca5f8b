// Run a fragment again now and then, but never while another run is due.
// With Streamlit's own `run_every`, a run that meets another can empty the fields or blank the page.
const refresh = (window.spanwatchRefresh ??= {});

export default function ({ data: [everyS], setTriggerValue }) {
  clearInterval(refresh.timer);
  refresh.due = false;
  const timer = (refresh.timer = setInterval(() => {
    if (refresh.due || refresh.paused || !document.querySelector("[data-test-script-state=notRunning]")) return;
    refresh.due = true;
    setTriggerValue("tick", true);
  }, everyS * 1000));
  return () => clearInterval(timer);
}
