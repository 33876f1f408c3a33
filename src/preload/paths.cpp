#include "preload/paths.h"

#include <cstdlib>

namespace laggard::preload {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kSystemFolders[] = {"/proc", "/sys", "/etc", "/lib", "/lib64", "/bin", "/sbin"};
/// Under /usr and /usr/local. The rest of /usr is traced, since some clusters keep data there.
constexpr std::string_view kSoftwareFolders[] = {"/lib",  "/lib64", "/libexec", "/bin",
                                                 "/sbin", "/share", "/include", "/cuda"};

bool is_under(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

template <std::size_t Count>
bool is_under_any(std::string_view path, const std::string_view (&folders)[Count]) {
#pragma GCC unroll 8
  for (const std::string_view folder : folders) {
    if (is_under(path, folder)) return true;
  }
  return false;
}

bool belongs_to_system(std::string_view path) {
  if (path.starts_with("/usr/")) {
    path.remove_prefix(path.starts_with("/usr/local/") ? "/usr/local"sv.size() : "/usr"sv.size());
    return is_under_any(path, kSoftwareFolders);
  }
  // Files right in /dev/shm are shared memory, but data is often staged in its folders.
  if (path.starts_with("/dev/shm/")) return path.find('/', "/dev/shm/"sv.size()) == std::string_view::npos;
  return is_under(path, "/dev") || path.starts_with("/memfd:") || is_under_any(path, kSystemFolders);
}

/// Whether the path passes through a folder of Python's, or ends in its interpreter.
bool belongs_to_python(std::string_view path) {
  for (std::size_t slash = 0; slash != std::string_view::npos; slash = path.find('/', 1)) {
    path.remove_prefix(slash);
    if (is_under(path, "/site-packages") || is_under(path, "/dist-packages") ||
        is_under(path, "/__pycache__") || path.starts_with("/lib/python") ||
        path.starts_with("/lib64/python") || path.starts_with("/bin/python")) {
      return true;
    }
  }
  return path == "/pyvenv.cfg" || path == "/pybuilddir.txt" || path.ends_with(".py") ||
         path.ends_with(".pyc") || path.ends_with(".so");
}

/// Absolute folders, from a colon-separated list.
class FolderList {
 public:
  void parse(const char* list) {
    static PathText item;
    static PathText absolute;
    while (list != nullptr && *list != 0) {
      const char* end = strchrnul(list, ':');
      item.cut(0).add({list, static_cast<std::size_t>(end - list)});
      if (item.size > 0 && make_absolute(absolute, item.bytes)) {
        add(absolute.view());
        // Inherited descriptors and the working folder are known by their paths without links.
        const BriefFile folder(item.bytes, O_PATH);
        if (find_descriptor_path(item, folder.descriptor()) && item.view() != absolute.view())
          add(item.view());
      }
      list = *end == 0 ? end : end + 1;
    }
  }

  bool empty() const { return count_ == 0; }

  /// One more than the length of the deepest folder that holds `path`; 0 if none does.
  std::size_t depth_of(std::string_view path) const {
    std::size_t deepest = 0;
    for (std::size_t index = 0; index < count_; ++index) {
      if (folders_[index].size() >= deepest && is_under(path, folders_[index]))
        deepest = folders_[index].size() + 1;
    }
    return deepest;
  }

 private:
  static constexpr std::size_t kMostFolders = 128;

  void add(std::string_view folder) {
    if (count_ == kMostFolders || text_.size + folder.size() >= sizeof text_.bytes) return;
    folders_[count_++] = {text_.bytes + text_.size, folder.size()};
    text_.add(folder);
  }

  Text<32 << 10> text_{};
  std::string_view folders_[kMostFolders]{};
  std::size_t count_ = 0;
};

constinit FolderList included_folders;
constinit FolderList excluded_folders;
constinit std::string_view run_folder;

bool accept_absolute(PathText& absolute, long length) {
  if (length <= 0 || absolute.bytes[0] != '/') return false;
  absolute.cut(length == 1 ? 0 : static_cast<std::size_t>(length));
  return true;
}

/// Whether `path` can be taken as it is. A hidden file is sent the long way too.
bool is_plain(std::string_view path) {
  bool odd = path.ends_with('/') || path.starts_with('.');
  for (std::size_t slash = path.find('/'); !odd && slash != std::string_view::npos;
       slash = path.find('/', slash + 1)) {
    odd = path[slash + 1] == '/' || path[slash + 1] == '.';
  }
  return !odd && !path.empty();
}

}  // namespace

void follow_path(PathText& absolute, const char* path) {
  if (*path == '/') absolute.cut(0);
  if (const std::string_view whole(path); is_plain(whole)) {
    if (*path != '/') absolute.add("/");
    absolute.add(whole);
    return;
  }
  while (*path != 0) {
    const char* end = strchrnul(path, '/');
    const std::string_view part(path, static_cast<std::size_t>(end - path));
    if (part == "..") {
      if (absolute.size > 0) absolute.cut(absolute.view().rfind('/'));
    } else if (!part.empty() && part != ".") {
      absolute.add("/").add(part);
    }
    path = *end == 0 ? end : end + 1;
  }
}

bool find_working_folder(PathText& absolute) {
  return accept_absolute(absolute, syscall(SYS_getcwd, absolute.bytes, sizeof absolute.bytes) - 1);
}

bool find_descriptor_path(PathText& absolute, int descriptor) {
  if (descriptor < 0) return false;
  Text<48> link;
  link.cut(0).add("/proc/thread-self/fd/").add_number(descriptor);
  const long length =
      syscall(SYS_readlinkat, AT_FDCWD, link.bytes, absolute.bytes, sizeof absolute.bytes - 1);
  if (!accept_absolute(absolute, length)) return false;
  constexpr std::string_view kDeleted = " (deleted)";
  if (absolute.view().ends_with(kDeleted)) absolute.cut(absolute.size - kDeleted.size());
  return true;
}

bool make_absolute(PathText& absolute, const char* path) {
  if (*path != '/' && !find_working_folder(absolute)) return false;
  follow_path(absolute, path);
  return true;
}

void configure_filter() {
  included_folders.parse(std::getenv("LAGGARD_IO_INCLUDE"));
  excluded_folders.parse(std::getenv("LAGGARD_IO_EXCLUDE"));
}

void exclude_run_folder(std::string_view folder) {
  run_folder = folder;
}

bool passes_filter(std::string_view absolute) {
  if (absolute == run_folder || absolute.ends_with(kTraceSuffix) || absolute.ends_with(".laggard"))
    return false;
  const std::size_t excluded = excluded_folders.depth_of(absolute);
  if (!included_folders.empty()) return included_folders.depth_of(absolute) > excluded;
  return excluded == 0 && !belongs_to_system(absolute) && !belongs_to_python(absolute);
}

}  // namespace laggard::preload
