// A checkpoint's JSON, as docs/format.md specifies it, and what a checkpoint may be restored onto.

#include <charconv>

#include "base/errors.h"
#include "base/json.h"
#include "order/order.h"

namespace stoker {
namespace {

/// It also stands for the algorithm of every order.
constexpr std::uint64_t kCheckpointVersion = 1;
constexpr const char* kVersionKey = "stoker_checkpoint";

[[noreturn]] void fail_member(const char* name) {
  throw BadData(
      cat("the checkpoint's '", name, "' is missing or impossible; use an undamaged copy"));
}

std::uint64_t count_in(const Json& json, const char* name, std::uint64_t most = kMaxBatches - 1) {
  if (!json.contains(name) || !json[name].is_number_unsigned() ||
      json[name].get<std::uint64_t>() > most)
    fail_member(name);
  return json[name];
}

/// As text, since many readers of JSON keep only 53 bits of a number.
std::uint64_t bits_in(const Json& json, const char* name) {
  const std::string text =
      json.contains(name) && json[name].is_string() ? json[name].get<std::string>() : "";
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != 0) fail_member(name);
  return value;
}

}  // namespace

std::string Checkpoint::to_json() const {
  Json json{{kVersionKey, kCheckpointVersion}, {"epoch", epoch_},
            {"position", position_},           {"iteration", iteration_},
            {"seed", std::to_string(seed_)},   {"dataset", std::to_string(dataset_)},
            {"order", std::to_string(order_)}, {"lanes", lanes_},
            {"block_records", block_records_}, {"bucket_samples", bucket_samples_}};
  if (selection_ != 0) json["selection"] = std::to_string(selection_);
  return dump_json(json);
}

Checkpoint Checkpoint::from_json(std::string_view text) {
  const Json json = parse_small_json<BadData>(text, "the checkpoint");
  const std::uint64_t version = count_in(json, kVersionKey);
  if (version != kCheckpointVersion) {
    throw BadData(cat("the checkpoint has version ", version, " and this Stoker reads version ",
                      kCheckpointVersion, "; upgrade Stoker"));
  }
  Checkpoint checkpoint;
  checkpoint.epoch_ = count_in(json, "epoch", kLastEpoch + UINT32_MAX / 2);
  checkpoint.position_ = count_in(json, "position");
  checkpoint.iteration_ = count_in(json, "iteration");
  checkpoint.seed_ = bits_in(json, "seed");
  checkpoint.dataset_ = bits_in(json, "dataset");
  checkpoint.order_ = bits_in(json, "order");
  checkpoint.lanes_ = count_in(json, "lanes");
  checkpoint.block_records_ = count_in(json, "block_records");
  checkpoint.bucket_samples_ = count_in(json, "bucket_samples");
  if (json.contains("selection")) checkpoint.selection_ = bits_in(json, "selection");
  if (checkpoint.lanes_ > 1 << 20) fail_member("lanes");
  return checkpoint;
}

Checkpoint Order::Impl::checkpoint(const Cursor& cursor, std::uint64_t iteration) const {
  Checkpoint checkpoint;
  checkpoint.epoch_ = cursor.epoch;
  checkpoint.position_ = cursor.position;
  checkpoint.iteration_ = iteration;
  checkpoint.seed_ = seed_;
  checkpoint.dataset_ = dataset_hash_;
  checkpoint.order_ = order_hash_;
  checkpoint.lanes_ = blocks_ ? blocks_->lanes() : 0;
  checkpoint.block_records_ = blocks_ ? blocks_->block_records() : 0;
  checkpoint.bucket_samples_ = buckets_ ? step_ : 0;
  checkpoint.selection_ = selection_hash_;
  return checkpoint;
}

bool Order::Impl::adopt(const Checkpoint& checkpoint, const std::string& name) {
  const auto refuse = [&](const auto&... why) {
    throw UsageError(cat(name, ": the checkpoint ", why...));
  };
  if (checkpoint.dataset_ != dataset_hash_) {
    refuse(
        "is of another dataset, or of this one before it changed; open that one, or go on with "
        "set_epoch(",
        checkpoint.epoch_, ")");
  }
  const char* const other_order =
      "is of another order; give the loader the shuffle and order options that it had";
  const bool has_other_weights = other_weight_sums_ && checkpoint.order_ == other_order_hash_;
  if (has_other_weights) {
    std::swap(weight_sums_, other_weight_sums_);
    std::swap(order_hash_, other_order_hash_);
  }
  if (checkpoint.order_ != order_hash_) refuse(other_order);
  if (checkpoint.position_ != 0 && buckets_ && checkpoint.bucket_samples_ != step_) {
    refuse("is in mid-epoch of buckets of ", checkpoint.bucket_samples_,
           " samples; make batch_size times world_size that again");
  }
  // Another selection may yet give way to the checkpoint's, so it is not refused here.
  if (checkpoint.selection_ == selection_hash_ && !can_finish_epoch_of(checkpoint))
    refuse(other_order);
  const bool same_blocks = !blocks_ || (blocks_->lanes() == checkpoint.lanes_ &&
                                        blocks_->block_records() == checkpoint.block_records_);
  if (seed_ == checkpoint.seed_ && same_blocks && !has_other_weights) return false;
  seed_ = checkpoint.seed_;
  recent_ = std::make_shared<RecentEpochs>();
  if (blocks_) {
    use_blocks(
        {.lanes = static_cast<int>(checkpoint.lanes_), .block_records = checkpoint.block_records_},
        nullptr);
  }
  return true;
}

bool Order::Impl::can_finish_epoch_of(const Checkpoint& checkpoint) const {
  return checkpoint.selection_ == selection_hash_ && checkpoint.position_ <= length_ &&
         can_start_at(checkpoint.position_);
}

}  // namespace stoker
