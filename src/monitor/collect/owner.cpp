#include "monitor/collect/owner.h"

#include <pwd.h>

#include "base/text.h"
#include "monitor/collect/kernel_file.h"

namespace laggard::monitor {
namespace {

/// Of a process's hierarchies, the one that tells most: Slurm's, or else the unified one or systemd's.
std::string_view telling_cgroup(std::string_view text) {
  std::string_view best = "/";
  while (!text.empty()) {
    std::string_view path = take_line(text);  // "0::/path" or "4:cpu,cpuacct:/path"
    take_until(path, ':');
    const std::string_view controllers = take_until(path, ':');
    if (!owner_of_cgroup(path).slurm_job.empty()) return path;
    if (path.size() > 1 && (controllers.empty() || controllers == "name=systemd")) best = path;
  }
  return best;
}

}  // namespace

Environment::Environment(const std::filesystem::path& process)
    : block_(read_small_file(process / "environ", 1 << 20)) {}

std::string_view Environment::operator[](std::string_view name) const {
  for (std::string_view rest = block_; !rest.empty();) {
    std::string_view value = take_until(rest, '\0');
    if (take_until(value, '=') == name) return value;
  }
  return {};
}

Owner owner_of_cgroup(std::string_view path) {
  const std::size_t at = path.find("/job_");
  if (at != std::string_view::npos && contains(path.substr(0, at), "slurm")) {
    std::string_view rest = path.substr(at + 5);
    const std::string_view job = take_until(rest, '/');
    if (to_number(job)) return {0, std::string(path.substr(0, at + 5 + job.size())), std::string(job)};
  }
  return {0, std::string(path), {}};
}

std::optional<Owner> owner_of(const std::filesystem::path& process, std::string_view slurm_job) {
  // The folder's own owner would not do: it is root for any process that is not dumpable.
  const std::string status = read_small_file(process / "status", 1024);
  const std::size_t at = status.find("\nUid:");
  if (at == std::string::npos) return std::nullopt;
  std::string_view uids = std::string_view(status).substr(at + 5);
  Owner owner = owner_of_cgroup(telling_cgroup(read_small_file(process / "cgroup")));
  owner.uid = take_count(uids);
  if (owner.slurm_job.empty() && to_number(slurm_job)) owner.slurm_job = slurm_job;
  return owner;
}

const std::string& OwnerNames::user(uid_t uid) {
  if (users_.size() > 1024) users_.clear();
  const auto [entry, is_new] = users_.try_emplace(uid);
  if (is_new) {
    passwd record{};
    passwd* found = nullptr;
    char buffer[4096];
    getpwuid_r(uid, &record, buffer, sizeof buffer, &found);
    entry->second = found != nullptr ? found->pw_name : std::to_string(uid);
  }
  return entry->second;
}

SubjectPtr OwnerNames::subject(const Owner& owner, const std::string& gpu) {
  const std::string& name = user(owner.uid);
  std::string device = !owner.slurm_job.empty() ? "Slurm job " + owner.slurm_job + " of " + name
                       : owner.cgroup == "/"    ? "processes of " + name
                                                : owner.cgroup + " of " + name;
  if (!gpu.empty()) device += " on GPU " + gpu;
  return make_subject(device, {{"cgroup", owner.cgroup},
                               {"gpu", gpu},
                               {"slurm_job", owner.slurm_job},
                               {"uid", std::to_string(owner.uid)},
                               {"user", name}});
}

}  // namespace laggard::monitor
