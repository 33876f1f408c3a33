#include <gtest/gtest.h>

#include "base/error.h"
#include "import/ascend/hccl.h"
#include "import/ascend/id_table.h"
#include "reduce/overlap.h"

namespace laggard {
namespace {

std::string label_of(Group group, const std::vector<std::string>& rules, const std::string& layout = "") {
  RankInfo rank{.world_size = 8, .groups = {std::move(group)}};
  label_groups(rank, parse_labelling(rules, layout));
  return rank.groups[0].label;
}

TEST(Labels, ComeFromDescriptions) {
  EXPECT_EQ(mode_of_description("TENSOR_MODEL_PARALLEL_GROUP"), "tp");
  EXPECT_EQ(mode_of_description("DATA_PARALLEL_GROUP_WITH_CP_GLOO"), "dp_cp");
  EXPECT_EQ(mode_of_description("mesh_dp_shard"), "dp");
  EXPECT_EQ(mode_of_description("mesh_cp"), "cp");
  EXPECT_EQ(mode_of_description("default_pg"), "default_group");
  EXPECT_EQ(mode_of_description("Teachers"), "Teachers");
  EXPECT_EQ(mode_of_description("undefined"), "");
  EXPECT_EQ(mode_of_description("default_pg:split:3"), "");
}

TEST(Labels, ComeFromTheLayoutOnlyWhereTheJobIsSilent) {
  const std::string layout = "tp=2,dp=2,pp=2";
  EXPECT_EQ(label_of({"1", "undefined", {2, 3}}, {}, layout), "tp");
  EXPECT_EQ(label_of({"1", "", {1, 3}}, {}, layout), "dp");
  EXPECT_EQ(label_of({"1", "", {1, 5}}, {}, layout), "pp");
  EXPECT_EQ(label_of({"1", "", {0, 1, 4, 5}}, {}, layout), "mp");
  EXPECT_EQ(label_of({"1", "", {0, 3}}, {}, layout), "");
  EXPECT_EQ(label_of({"1", "mesh_ep", {1, 3}}, {}, layout), "ep");
  EXPECT_EQ(label_of({"0", "default_pg", {}, true}, {}, layout), "default_group");
  EXPECT_EQ(label_of({"0", "default_pg", {}, true}, {}, "tp=1,dp=8"), "dp");
  EXPECT_THROW(label_of({}, {}, "tp=2,dp=2"), Error);
}

TEST(Labels, FollowRulesFirst) {
  EXPECT_EQ(label_of({"5", "mesh_dp", {0, 2}}, {"x=4,5"}), "x");
  EXPECT_EQ(label_of({"5", "mesh_dp_shard", {0, 2}}, {"x=mesh_dp_shard"}), "x");
  EXPECT_EQ(label_of({"5", "", {0, 2, 3}}, {"x=ranks:2-3,0"}), "x");
  EXPECT_EQ(label_of({"0", "default_pg", {}, true}, {"x=ranks:0-7"}), "x");
  EXPECT_EQ(label_of({"5", "undefined"}, {"x=*"}), "x");
  EXPECT_EQ(label_of({}, {"x=unnamed1"}), "x");
  EXPECT_EQ(label_of({"5", "tp"}, {"x=*"}), "tp");
}

TEST(Labels, RefuseMalformedFlags) {
  for (const char* rule :
       {"dp", "=1", "dp=", "dp=1,", "dp=1,tp=2", "dp=ranks:3-1", "dp=ranks:0-99999999999"}) {
    EXPECT_THROW(parse_labelling({rule}, ""), Error) << rule;
  }
  for (const char* layout : {"tp", "tp=0", "tp=2,", "tp=2,tp=2", "tp=x", "a=9999,b=9999"}) {
    EXPECT_THROW(parse_labelling({}, layout), Error) << layout;
  }
}

TEST(Hccl, NamesCarryTheGroupAndTheSequence) {
  const HcclName name = split_hccl_name("hcom_allReduce__210_3_1");
  EXPECT_EQ(name.type, "hcom_allReduce");
  EXPECT_EQ(name.group_digits, "210");
  EXPECT_EQ(name.sequence, 3);
  EXPECT_EQ(split_hccl_name("hcom_allReduce_").sequence, -1);
  EXPECT_EQ(hccl_group_digits("group_name_27"), "249");
  EXPECT_EQ(hccl_element_size("BFP16"), 2);
  EXPECT_EQ(hccl_element_size("FP8E4M3"), 1);
  EXPECT_EQ(hccl_element_size("N/A"), 0);
}

TEST(Hccl, OperatorsGetSizesPeersAndSafeSequences) {
  RankEvents events{.info = {.rank = 1, .groups = {{"a", "dp", {0, 1, 2, 3}}, {"b", "pp", {1, 5}}}}};
  HcclWriter writer(events);
  writer.add({{0, 1}, 0, "hcom_allGather__1_7_1", writer.group("a"), 100});
  writer.add({{1, 2}, 0, "hcom_send__2_0_1", writer.group("b"), 100});
  writer.add({{2, 3}, 0, "hcom_allReduce__2_1_1", writer.group("b"), 100});
  writer.finish();
  EXPECT_EQ(events.collectives[0].bytes, 400);
  EXPECT_EQ(events.collectives[0].sequence, 7);
  EXPECT_EQ(events.collectives[1].peer, 5);
  EXPECT_EQ(events.collectives[2].bytes, 100);
  EXPECT_EQ(events.collectives[2].sequence, -1);
}

TEST(IdTable, FindsTheFirstValueInAnyOrder) {
  IdTable<int> table;
  for (const int id : {5, 1, 9, 5}) table.add(id, static_cast<int>(table.size()));
  for (const int id : {9, 5, 5, 0, 1, 7, 10, 5}) {
    const int* found = table.find(id);
    EXPECT_EQ(found == nullptr ? -1 : *found, id == 5 ? 0 : id == 1 ? 1 : id == 9 ? 2 : -1) << id;
  }
}

}  // namespace
}  // namespace laggard
