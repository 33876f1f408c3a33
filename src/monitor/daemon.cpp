#include "monitor/daemon.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>

#include "base/text.h"
#include "monitor/collect/kernel.h"
#include "monitor/control.h"
#include "monitor/host.h"
#include "monitor/net/server.h"
#include "monitor/net/socket.h"
#include "monitor/trace/kineto_socket.h"

namespace laggard::monitor {
namespace {

void check_settings(const Settings& settings) {
  if (settings.sample_interval < kShortestSampleInterval)
    throw Error("--sample-interval must be 10ms or more");
  if (settings.sample_interval > settings.interval)
    throw Error("--sample-interval must not exceed --interval");
  for (const std::string& name : unknown_disks(settings.roots, settings.devices)) {
    say("there is no disk named " + name + " now; it will be sampled if it appears");
  }
}

/// Must come before any thread starts, since threads inherit the mask.
Descriptor stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (number != SIGHUP || action.sa_handler != SIG_IGN) sigaddset(&signals, number);  // respects nohup
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

/// Counting takes a descriptor for each event, CPU and cgroup.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// A hung driver or a dead collector must not keep the daemon from stopping.
void exit_at_the_latest_in(std::chrono::seconds wait) {
  std::thread([wait] {
    std::this_thread::sleep_for(wait);
    _exit(0);
  }).detach();
}

/// A socket that was asked for by name must work; without the default one the daemon still samples.
void open_control_socket(const Settings& settings, std::optional<UnixEndpoint>& endpoint) {
  try {
    endpoint.emplace(settings.socket.empty() ? default_control_socket(geteuid()) : settings.socket,
                     SOCK_STREAM);
  } catch (const Error& error) {
    if (!settings.socket.empty()) throw;
    say(std::string("control is off: ") + error.what());
  }
}

/// Returns why it could not, or nothing.
std::string open_kineto_socket(const Settings& settings, std::optional<KinetoSocket>& socket) {
  if (!settings.tracing) return "it was started with --no-tracing";
  try {
    socket.emplace();
    return {};
  } catch (const Error& error) {
    say(std::string("tracing is off: ") + error.what());
    return error.what();
  }
}

std::optional<Answer> answer_control(Control& control, std::string_view bytes, int socket) {
  try {
    const auto request = Message::parse(bytes);
    if (!request) return std::nullopt;
    return Answer{control.answer(*request, peer_of(socket).uid).text()};
  } catch (const Error& error) {
    return Answer{Message().add("error", error.what()).text()};
  }
}

}  // namespace

void run_daemon(const Settings& settings) {
  check_settings(settings);
  const std::vector<CollectorPlan> plans = plan_collectors(settings);
  const Descriptor stop = stop_signals();
  allow_many_descriptors();
  const Descriptor http = settings.listen.empty() ? Descriptor() : listen_tcp(settings.listen);
  Outputs outputs(settings);
  std::optional<UnixEndpoint> control_socket;
  open_control_socket(settings, control_socket);
  std::optional<KinetoSocket> kineto;
  std::string tracing_failure = open_kineto_socket(settings, kineto);

  Sampler sampler(settings, plans, [&](Report report) { outputs.deliver(std::move(report)); });
  Trainers trainers;
  Control control{settings, sampler, outputs, trainers, std::move(tracing_failure)};
  Server server;
  if (control_socket) server.serve(control_socket->get(), std::bind_front(answer_control, std::ref(control)));
  if (kineto) server.watch(kineto->get(), [&] { kineto->answer(trainers); });
  if (http) {
    server.serve(http.get(), [&](std::string_view request, int /*socket*/) {
      return answer_http(request, [&] { return outputs.page([&] { return sampler.peek(); }); });
    });
  }
  say(fmt::format("sampling every {}, reporting every {}{}",
                  format_duration(static_cast<double>(settings.sample_interval)),
                  format_duration(static_cast<double>(settings.interval)),
                  http ? " at http://" + local_address(http.get()) + "/metrics" : ""));
  server.run(stop.get());
  exit_at_the_latest_in(std::chrono::seconds(5));
}

}  // namespace laggard::monitor
