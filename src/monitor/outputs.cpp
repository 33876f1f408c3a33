#include "monitor/outputs.h"

#include "monitor/clock.h"
#include "monitor/sampler.h"

namespace laggard::monitor {

Outputs::Outputs(const Settings& settings) : started_(wall_now()) {
  if (!settings.history.empty())
    queues_.emplace_back("history", history_sink(settings.history, settings.retention));
  if (!settings.json_lines.empty()) queues_.emplace_back("json_lines", json_lines_sink(settings.json_lines));
  if (!settings.otlp.empty()) {
    queues_.emplace_back("otlp", otlp_sink(parse_url(settings.otlp, "/v1/metrics"), settings.otlp_headers));
  }
}

std::vector<SinkQueue::Status> Outputs::status() const {
  std::vector<SinkQueue::Status> all;
  for (const SinkQueue& queue : queues_) all.push_back(queue.status());
  return all;
}

void Outputs::add_status_rows(Report& report) const {
  const std::vector<SinkQueue::Status> sinks = status();
  for (const auto& sink : sinks) {
    const SubjectPtr subject = make_subject(sink.name, {{"reason", sink.failure}, {"sink", sink.name}});
    report.rows.push_back(
        status_row(kSinkUp, subject, sink.failure.empty() ? 1 : 0, started_, report.span.end));
  }
  for (const auto& sink : sinks) {
    report.rows.push_back(status_row(kDroppedReports, make_subject(sink.name, {{"sink", sink.name}}),
                                     static_cast<double>(sink.dropped), started_, report.span.end));
  }
}

void Outputs::deliver(Report report) {
  add_status_rows(report);
  report.rows.shrink_to_fit();
  const auto shared = std::make_shared<const Report>(std::move(report));
  for (SinkQueue& queue : queues_) queue.push(shared);
  const std::lock_guard lock(mutex_);
  latest_ = shared;
}

std::shared_ptr<const std::string> Outputs::page(const std::function<Report()>& so_far) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Report> report = latest_;
  lock.unlock();
  if (!report) {
    Report first = so_far();
    add_status_rows(first);
    report = std::make_shared<const Report>(std::move(first));
  }
  if (report != rendered_) page_ = std::make_shared<const std::string>(render_prometheus(*report));
  rendered_ = report;
  return page_;
}

}  // namespace laggard::monitor
