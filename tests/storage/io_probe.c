// Scenarios for the I/O tracer, each run in a folder that holds a file "data" of 4,096 bytes. A scenario
// prints what it sees, so that a traced run can be compared with a plain one.

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utime.h>

// Prints a call's result and errno, which starts as a value that none of these calls sets.
#define SHOW(call) (errno = EDOM, show(#call, (long)(call)))
// Fortified and superseded functions, which no header declares here.
#define HIDDEN(name) ((long (*)())hidden(name))

static char buffer[8192];
static char* self;

static long show(const char* call, long result) {
  printf("%s = %ld, errno %d\n", call, result, errno);
  return result;
}

static void* hidden(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  if (function == NULL) function = dlvsym(RTLD_DEFAULT, name, "GLIBC_2.17");
  errno = EDOM;
  return function;
}

static void read_data(size_t size) {
  const int file = open("data", O_RDONLY);
  if (read(file, buffer, size) != (ssize_t)size || close(file) != 0) abort();
}

static void transfers(void) {
  struct iovec halves[] = {{buffer, 5}, {buffer + 5, 5}};
  const int in = SHOW(open("data", O_RDONLY));
  SHOW(read(in, buffer, 100));
  SHOW(readv(in, halves, 2));
  SHOW(pread(in, buffer, 20, 1000));
  SHOW(preadv(in, halves, 2, 2000));
  SHOW(preadv2(in, halves, 2, -1, 0));
  SHOW(HIDDEN("__read_chk")(in, buffer, 30L, sizeof buffer));
  SHOW(HIDDEN("__pread_chk")(in, buffer, 40L, 3000L, sizeof buffer));
  const int copy = SHOW(fcntl(dup2(dup(in), 1030), F_DUPFD_CLOEXEC, 2054));
  SHOW(read(copy, buffer, 50));
  SHOW(lseek(in, -6, SEEK_END));
  SHOW(read(copy, buffer, 50));
  const int out = SHOW(creat("out", 0600));
  SHOW(write(out, buffer, 7));
  SHOW(writev(out, halves, 2));
  SHOW(pwrite(out, buffer, 8, 100));
  off_t offset = 64;
  SHOW(sendfile(out, in, &offset, 16));
  SHOW(copy_file_range(in, &offset, out, NULL, 32, 0));
  SHOW(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, in, 0) != MAP_FAILED);
  SHOW(fsync(out));
}

static void streams(void) {
  FILE* out = fopen("text", "w");
  SHOW(fputs("one\n", out));
  SHOW(fprintf(out, "%s %d %.1f\n", "two", 2, 2.5));
  SHOW(fwrite("abcdefgh", 4, 2, out));
  for (int count = 0; count < 10000; ++count) fputc('x', out);
  SHOW(fclose(out));
  FILE* in = fopen("text", "r");
  char* line = NULL;
  size_t room = 0;
  SHOW(fgets(buffer, sizeof buffer, in) != NULL);
  SHOW(getline(&line, &room, in));
  SHOW(fread(buffer, 4, 2, in));
  while (fgetc(in) != EOF) continue;
  SHOW(fgets(buffer, sizeof buffer, in) != NULL);
  SHOW(fseek(in, 4, SEEK_SET));
  SHOW(fread(buffer, 1, 3, in));
  SHOW(fclose(in));
  SHOW(fread(buffer, 1, 1, fmemopen(line, 1, "r")));
  SHOW(fflush(NULL));
  free(line);
}

static void names(void) {
  struct stat status;
  struct statx extended;
  SHOW(mkdir("sub", 0700));
  const int folder = SHOW(open("sub/", O_RDONLY | O_DIRECTORY));
  SHOW(close(openat(folder, "a \"quoted\"\nname", O_CREAT | O_WRONLY, 0640)));
  SHOW(fstatat(folder, "../sub/.//a \"quoted\"\nname", &status, 0));
  SHOW(status.st_mode);
  SHOW(statx(folder, "", AT_EMPTY_PATH, STATX_SIZE, &extended));
  SHOW(chdir("sub"));
  SHOW(symlink("../data", "link"));
  SHOW(lstat("link", &status));
  SHOW(readlink("link", buffer, sizeof buffer));
  SHOW(rename("link", "moved"));
  SHOW(utime("moved", NULL));
  SHOW(unlink("moved"));
  SHOW(chdir(".."));
  SHOW(access("data", R_OK));
#ifdef __x86_64__
  SHOW((int)HIDDEN("__xstat")(1, "data", &status));
#else
  SHOW((int)HIDDEN("__xstat")(0, "data", &status));
#endif
  DIR* listing = opendir("sub");
  while (SHOW(readdir(listing) != NULL)) continue;
  SHOW(closedir(listing));
  SHOW(fstat(open("/dev/shm", O_TMPFILE | O_RDWR, 0604), &status));
  SHOW(status.st_mode);
}

static void failures(void) {
  struct stat status;
  char* volatile nowhere = (char*)8;  // NOLINT(performance-no-int-to-ptr)
  char* volatile null = NULL;
  SHOW(open("absent", O_RDONLY));
  SHOW(fopen("absent", "r") != NULL);
  SHOW(open(nowhere, O_RDONLY));
  SHOW(stat(null, &status));
  SHOW(stat("", &status));
  SHOW(read(999, buffer, 1));
  SHOW(read(-1, buffer, 1));
  SHOW(closedir((DIR*)null));
  const int file = SHOW(open("data", O_RDONLY));
  SHOW(write(file, buffer, 1));
  SHOW(readv(file, (struct iovec*)nowhere, 1));
  SHOW(posix_fallocate(file, 0, 1));
  SHOW(execl("absent", "absent", "argument", NULL));
  memset(buffer, 'x', sizeof buffer - 1);
  SHOW(stat(buffer, &status));
  SHOW(dlerror() != NULL);
}

/// Descriptors that stop being the file in ways that name no descriptor, or are never seen opening.
static void reuse(void) {
  int ends[2];
  syscall(SYS_close, open("data", O_RDONLY));
  SHOW(pipe(ends));
  SHOW(write(ends[1], buffer, 1));
  SHOW(read(ends[0], buffer, 1));
  SHOW(dup2(ends[1], open("data", O_RDONLY)));
  SHOW(write(ends[1] + 1, buffer, 1));
  const int unseen = (int)syscall(SYS_openat, AT_FDCWD, "data", O_RDONLY);
  syscall(SYS_lseek, unseen, 500L, SEEK_SET);
  SHOW(read(unseen, buffer, 77));
}

static void child(void) {
  read_data(1);
}

static void inherited(void) {
  SHOW(read(STDIN_FILENO, buffer, 2));
}

/// Each child reads another number of bytes, or one of its own through child().
static void family(void) {
  const int file = open("data", O_RDONLY);
  char* again[] = {self, "child", NULL};
  pid_t pid = 0;
  if (fork() == 0) _exit(pread(file, buffer, 10, 0) != 10);
  if (syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L) == 0) _exit(pread(file, buffer, 20, 0) != 20);
  if (fork() == 0) {
    read_data(30);
    execl(self, self, "child", NULL);
  }
  posix_spawn(&pid, self, NULL, NULL, again, environ);
  if (vfork() == 0) {  // NOLINT(bugprone-unsafe-functions)
    dup2(file, STDIN_FILENO);
    close(file);
    execle(self, self, "inherited", NULL, environ);
    _exit(1);
  }
  int failed = 0;
  for (int status = 0; wait(&status) > 0;) failed |= status;
  SHOW(failed);
  SHOW(pread(file, buffer, 40, 0));
}

static void killed(void) {
  for (int count = 0; count < 5000; ++count) read_data(3);
  raise(SIGKILL);
}

static int shared_file;
static long handled;

static void on_alarm(int signal) {
  (void)signal;
  const int saved = errno;  // NOLINT(bugprone-signal-handler)
  read_data(2);
  __atomic_fetch_add(&handled, 1, __ATOMIC_RELAXED);
  errno = saved;
}

static void* hammer(void* rounds) {
  for (long round = 0; round < *(long*)rounds; ++round) {
    if (pread(shared_file, buffer, 1, round % 4096) != 1) abort();
  }
  return NULL;
}

/// Threads that come and go, interrupted by a handler that does I/O, in a process that keeps forking.
static void storm(void) {
  long rounds = 2500;
  shared_file = open("data", O_RDONLY);
  signal(SIGALRM, on_alarm);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  for (int wave = 0; wave < 10; ++wave) {
    pthread_t threads[4];
    for (int index = 0; index < 4; ++index) pthread_create(&threads[index], NULL, hammer, &rounds);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    if (fork() == 0) _exit(pread(shared_file, buffer, 5, 0) != 5);
    for (int index = 0; index < 4; ++index) pthread_join(threads[index], NULL);
    wait(NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
  }
  signal(SIGALRM, SIG_IGN);
  printf("%ld\n", handled);
}

static void flood(void) {
  long rounds = 300000;
  shared_file = open("data", O_RDONLY);
  hammer(&rounds);
}

static void small_limit(void) {
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000});
  flood();
}

/// Counts how often open() returns another number than the lowest free one.
static void numbers(void) {
  int surprises = 0;
  const int expected = open("data", O_RDONLY);
  close(expected);
  for (int round = 0; round < 100000; ++round) {
    const int file = open("data", O_RDONLY);
    surprises += file != expected;
    close(file);
  }
  SHOW(surprises);
}

static void main_thread_leaves(void) {
  read_data(1);
  puts("still flushed");
  pthread_exit(NULL);
}

int main(int count, char** arguments) {
#define SCENARIO(name) \
  { #name, name }
  static const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {SCENARIO(transfers),   SCENARIO(streams),
                   SCENARIO(names),       SCENARIO(failures),
                   SCENARIO(reuse),       SCENARIO(child),
                   SCENARIO(inherited),   SCENARIO(family),
                   SCENARIO(killed),      SCENARIO(storm),
                   SCENARIO(flood),       SCENARIO(numbers),
                   SCENARIO(small_limit), SCENARIO(main_thread_leaves)};
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  self = arguments[0];
  for (size_t index = 0; count == 2 && index < sizeof scenarios / sizeof scenarios[0]; ++index) {
    if (strcmp(arguments[1], scenarios[index].name) != 0) continue;
    scenarios[index].run();
    return 0;
  }
  return 2;
}
