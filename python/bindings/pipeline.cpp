// The core of python/laggard/pipeline.py.
#include "laggard/pipeline.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

namespace {

nanobind::dict stats_as_dict(const laggard::StageStats& stats) {
  nanobind::dict fields;
  fields["stage"] = stats.stage;
  fields["position"] = stats.position;
  fields["concurrency"] = stats.concurrency;
  fields["seconds"] = stats.seconds;
  fields["tasks"] = stats.tasks;
  fields["failures"] = stats.failures;
  fields["task_seconds"] = stats.task_seconds;
  fields["task_p90_seconds"] = stats.task_p90_seconds;
  fields["task_p99_seconds"] = stats.task_p99_seconds;
  fields["item_size"] = stats.item_size;
  fields["size_correlation"] = stats.size_correlation;
  fields["items_per_second"] = stats.items_per_second;
  fields["readiness"] = stats.readiness;
  fields["put_wait_seconds"] = stats.put_wait_seconds;
  fields["get_wait_seconds"] = stats.get_wait_seconds;
  fields["line"] = to_string(stats);
  return fields;
}

nanobind::list report_as_list(const std::vector<laggard::StageStats>& report) {
  nanobind::list stages;
  for (const laggard::StageStats& stats : report) stages.append(stats_as_dict(stats));
  return stages;
}

}  // namespace

void bind_pipeline(nanobind::module_& module) {
  namespace nb = nanobind;
  using laggard::Pipeline;
  using laggard::Stage;

  nb::class_<Stage>(module, "Stage")
      .def("now", &Stage::now)
      .def("record_task", &Stage::record_task, nb::arg("seconds"), nb::arg("size").none(), nb::arg("failed"))
      .def("queue_changed", &Stage::queue_changed)
      .def("begin_put", &Stage::begin_put)
      .def("end_put", &Stage::end_put)
      .def("begin_get", &Stage::begin_get)
      .def("end_get", &Stage::end_get)
      .def("end_of_input", &Stage::end_of_input);

  // Python makes the reports from a thread of its own: a native one cannot safely call into an interpreter
  // that is shutting down.
  nb::class_<Pipeline>(module, "Pipeline")
      .def(
          "__init__",
          [](Pipeline* self, std::string name, const nb::object& clock) {
            laggard::PipelineOptions options{.name = std::move(name), .interval = 0};
            if (!clock.is_none())
              options.clock = [clock] { return static_cast<double>(nb::float_(clock())); };
            new (self) Pipeline(std::move(options));
          },
          nb::arg("name"), nb::arg("clock").none())
      .def("add_stage", &Pipeline::add_stage, nb::arg("name"), nb::arg("concurrency"),
           nb::arg("position").none(), nb::rv_policy::reference_internal)
      .def("close", [](Pipeline& self) { return report_as_list(self.close()); })
      .def("report", [](Pipeline& self) { return report_as_list(self.report()); });
}
