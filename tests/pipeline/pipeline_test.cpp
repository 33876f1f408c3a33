#include "laggard/pipeline.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>

namespace laggard {
namespace {

class PipelineTest : public testing::Test {
 protected:
  double now = 50;
  Pipeline pipeline{{.interval = 0, .clock = [this] { return now; }}};
  Stage& stage = pipeline.add_stage("decode", 4);
};

TEST_F(PipelineTest, ReadinessIsTheShareOfTimeWithAnItem) {
  StageQueue<int> queue(stage, 4);
  now += 1;
  queue.put(1);
  queue.put(2);
  now += 2;
  EXPECT_EQ(queue.get(), 1);
  now += 1;
  EXPECT_EQ(queue.get(), 2);
  now += 4;
  const StageStats stats = pipeline.report().at(0);
  EXPECT_EQ(stats.seconds, 8);
  EXPECT_EQ(stats.readiness, 3.0 / 8);
  EXPECT_EQ(stats.items_per_second, 0.25);
}

TEST_F(PipelineTest, AStalledQueueReadsZeroAndAFullOneReadsOne) {
  stage.queue_changed(false);
  stage.begin_get();
  for (int interval = 0; interval < 2; ++interval) {
    now += 10;
    const StageStats stats = pipeline.report().at(0);
    EXPECT_EQ(stats.readiness, 0);
    EXPECT_EQ(stats.get_wait_seconds, 10);
    EXPECT_FALSE(stats.put_wait_seconds || stats.task_seconds);
  }
  stage.end_get(false);
  stage.queue_changed(true);
  stage.begin_put();
  now += 10;
  const StageStats stats = pipeline.report().at(0);
  EXPECT_EQ(stats.readiness, 1);
  EXPECT_EQ(stats.get_wait_seconds, 0);
  EXPECT_EQ(stats.put_wait_seconds, 10);
}

TEST_F(PipelineTest, AFinishedStageIsNoStallUntilItHasANewQueue) {
  StageQueue<int> queue(stage);
  queue.put(1);
  queue.close();
  EXPECT_FALSE(queue.put(2));
  now += 1;
  EXPECT_EQ(queue.get(), 1);
  EXPECT_FALSE(queue.get());
  now += 9;
  EXPECT_EQ(pipeline.report().at(0).readiness, 1);
  now += 10;
  EXPECT_TRUE(pipeline.report().empty());
  const StageQueue<int> next_epoch(stage);
  now += 10;
  EXPECT_EQ(pipeline.report().at(0).readiness, 0);
}

TEST_F(PipelineTest, TasksGiveTimesFailuresAndTheEffectOfSize) {
  for (int size = 1; size <= 10; ++size) {
    const auto task = stage.task(100 * size);
    now += size;
  }
  try {
    const auto task = stage.task();
    now += 1000;
    throw std::runtime_error("bad item");
  } catch (const std::runtime_error&) {
    stage.task().fail();
  }
  const StageStats stats = pipeline.report().at(0);
  EXPECT_EQ(stats.tasks, 12);
  EXPECT_EQ(stats.failures, 2);
  EXPECT_EQ(stats.task_seconds, 5.5);
  EXPECT_EQ(stats.task_p90_seconds, 9);
  EXPECT_EQ(stats.item_size, 550);
  EXPECT_NEAR(stats.size_correlation.value(), 1, 1e-12);
  EXPECT_FALSE(stats.readiness);
  EXPECT_NE(to_string(stats).find("explains the task time (r = 1.00)"), std::string::npos);
}

TEST(PipelineThreads, EveryItemIsCountedOnce) {
  std::atomic<std::int64_t> tasks = 0;
  std::atomic<std::int64_t> sum = 0;
  {
    Pipeline pipeline(
        {.interval = 0.001, .on_report = [&](const auto& report) { tasks += report[0].tasks; }});
    Stage& stage = pipeline.add_stage("produce");
    StageQueue<std::unique_ptr<int>> queue(stage, 8);
    const auto consume = [&] {
      while (const auto item = queue.get()) sum += **item;
    };
    const auto produce = [&] {
      for (int i = 1; i <= 1000; ++i) {
        const auto task = stage.task();
        queue.put(std::make_unique<int>(i));
      }
    };
    const std::jthread consumers[] = {std::jthread(consume), std::jthread(consume)};
    { const std::jthread producers[] = {std::jthread(produce), std::jthread(produce)}; }
    queue.close();
  }
  EXPECT_EQ(tasks, 2000);
  EXPECT_EQ(sum, 1000 * 1001);
}

TEST(PipelineThreads, AStallIsReportedWithoutAnyCallAndAForkedChildCanLeave) {
  std::promise<double> first;
  std::once_flag once;
  const auto on_report = [&](const std::vector<StageStats>& report) {
    if (report[0].readiness) std::call_once(once, [&] { first.set_value(*report[0].readiness); });
  };
  auto pipeline = std::make_unique<Pipeline>(PipelineOptions{.interval = 0.001, .on_report = on_report});
  Stage& stage = pipeline->add_stage("stuck");
  stage.queue_changed(false);
  EXPECT_EQ(first.get_future().get(), 0);

  const pid_t child = fork();
  if (child == 0) {
    stage.record_task(1);
    pipeline.reset();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace laggard
