// The core of python/laggard/timer.py.
#include "laggard/timer.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace {

nanobind::dict summary_as_dict(const laggard::TimerSummary& summary) {
  nanobind::dict result;
  const auto add = [&](const char* name, const std::optional<laggard::TimerRow>& row) {
    if (!row) return;
    nanobind::dict cells;
    cells["avg"] = row->avg;
    cells["max"] = row->max;
    cells["min"] = row->min;
    cells["p50"] = row->p50;
    cells["p90"] = row->p90;
    cells["p99"] = row->p99;
    result[name] = cells;
  };
  result["steps"] = summary.steps;
  add("reader_cost", summary.reader_cost);
  add("batch_cost", summary.batch_cost);
  add("ips", summary.ips);
  if (summary.ips) result["ips_unit"] = summary.ips_unit;
  if (summary.reader_ratio_percent) result["reader_ratio_percent"] = *summary.reader_ratio_percent;
  return result;
}

}  // namespace

void bind_timer(nanobind::module_& module) {
  namespace nb = nanobind;
  using laggard::TimedStep;
  using laggard::Timer;

  nb::class_<Timer>(module, "Timer")
      .def(
          "__init__",
          [](Timer* self, std::int64_t warmup, std::string unit, const nb::object& clock) {
            laggard::TimerOptions options{.warmup = warmup, .unit = std::move(unit)};
            if (!clock.is_none())
              options.clock = [clock] { return static_cast<double>(nb::float_(clock())); };
            new (self) Timer(std::move(options));
          },
          nb::arg("warmup"), nb::arg("unit"), nb::arg("clock").none())
      .def("start", &Timer::start)
      .def("before_reader", &Timer::before_reader)
      .def("after_reader", &Timer::after_reader)
      .def(
          "step", [](Timer& self, std::optional<double> samples) { self.step(samples); },
          nb::arg("samples").none())
      .def(
          "timed_step",
          [](Timer& self, std::optional<double> samples) -> nb::object {
            const std::optional<TimedStep> step = self.step(samples);
            if (!step) return nb::none();
            return nb::make_tuple(step->number, step->reader_cost, step->batch_cost, step->samples);
          },
          nb::arg("samples").none())
      .def("finish", &Timer::finish)
      .def("pause", &Timer::pause)
      .def("resume", &Timer::resume)
      .def("running", &Timer::running)
      .def("measuring", &Timer::measuring)
      .def("step_info", &Timer::step_info)
      .def("summary", [](const Timer& self) { return summary_as_dict(self.summary()); })
      .def("perf_summary", [](const Timer& self) { return laggard::perf_summary(self.summary()); });
}
