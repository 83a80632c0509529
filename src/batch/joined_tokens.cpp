#include "batch/joined_tokens.h"

#include <numeric>

#include "augment/token_masking.h"
#include "dataset/field_scan.h"

namespace stoker {
namespace {

using Tokens = std::span<std::int64_t>;

/// The bytes in front of a list's values.
std::size_t lead_of(const Field& field) { return field.shape[0] < 0 ? 4 : 0; }

std::vector<std::uint64_t> lengths_of(const Dataset& records, const std::string& name) {
  const Field& field = *records.schema().find(name);
  std::vector<std::uint64_t> lengths(records.size(), field.shape[0]);
  if (field.shape[0] >= 0 && !field.optional) return lengths;
  FieldScan scan(records, [&](const Field& one) { return one.name == name; }, false);
  for (std::size_t index = 0; index < lengths.size(); ++index)
    lengths[index] =
        (std::max(scan.stored_size(index), lead_of(field)) - lead_of(field)) / size_of(field.dtype);
  return lengths;
}

/// Returns the length of the record's whole list.
std::size_t copy_tokens(const RecordView& view, const std::string& name, std::size_t begin,
                        Tokens to) {
  const RecordView::Entry* entry = view.find(name);
  if (entry != nullptr) {
    ByteReader in(entry->payload.front());
    in.take(lead_of(*entry->field));
    const std::size_t bytes = size_of(entry->field->dtype);
    if (const std::size_t length = in.rest().size() / bytes; begin + to.size() <= length) {
      widen_integers(in.rest().data() + begin * bytes, entry->field->dtype, to);
      return length;
    }
  }
  throw BadData(cat("its '", name, "' does not have a value for each token; pack it so"));
}

Tokens filled(Tokens values, std::int64_t fill) {
  std::ranges::fill(values, fill);
  return values;
}

class Windows final : public JoinedTokens {
 public:
  Windows(const Dataset& records, steps::TokenWindows step)
      : step_(std::move(step)), ends_(lengths_of(records, step_.field)) {
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
  }

  std::vector<std::size_t> count_samples() const override {
    std::vector<std::size_t> counts(ends_.size());
    for (std::size_t record = 0; record < counts.size(); ++record)
      counts[record] = divide_up(ends_[record], length()) - divide_up(start_of(record), length());
    return counts;
  }

  /// They end with the token that follows the window.
  std::vector<Piece> pieces_of(std::size_t sample, std::uint64_t cuts) const override {
    const std::uint64_t total = ends_.back();
    std::uint64_t place = sample * length() + (step_.vary ? cuts % std::min(length(), total) : 0);
    std::vector<Piece> pieces;
    for (std::uint64_t left = std::min(length(), total - sample * length()) + 1; left > 0;) {
      place %= total;
      const auto record =
          static_cast<std::size_t>(std::ranges::upper_bound(ends_, place) - ends_.begin());
      const std::uint64_t count = std::min(left, ends_[record] - place);
      pieces.push_back({record, place - start_of(record), count});
      place += count;
      left -= count;
    }
    return pieces;
  }

  void join(const std::vector<Piece>& pieces, const Read& read, const Rows& rows) const override {
    const Tokens tokens = rows(step_.field);
    const Tokens labels = rows(kTokenLabels);
    std::size_t count = 0;
    std::int64_t following = 0;
    std::optional<std::size_t> last_of_stream;
    for (const Piece& piece : pieces) {
      if (count > 0 && start_of(piece.record) + piece.begin == 0) last_of_stream = count - 1;
      const std::size_t own = piece.count - (&piece == &pieces.back() ? 1 : 0);
      read(piece.record, [&](const RecordView& view) {
        copy_tokens(view, step_.field, piece.begin, tokens.subspan(count, own));
        if (own < piece.count) copy_tokens(view, step_.field, piece.begin + own, {&following, 1});
      });
      count += own;
    }
    const std::size_t shift = step_.shift_labels ? 1 : 0;
    std::copy_n(tokens.data() + shift, count - shift, labels.data());
    if (step_.shift_labels) labels[count - 1] = following;
    filled(tokens.subspan(count), step_.pad_token);
    filled(labels.subspan(count), kIgnoredLabel);
    // Nothing is to be learnt from the stream's start as the sequel of its end.
    if (last_of_stream && (step_.shift_labels || *last_of_stream + 1 < count))
      labels[*last_of_stream + (step_.shift_labels ? 0 : 1)] = kIgnoredLabel;
    if (!step_.end_token) return;
    const Tokens positions = filled(rows(kPositionIds), 0);
    for (std::size_t i = 1; i < positions.size(); ++i)
      positions[i] = i <= count && tokens[i - 1] == *step_.end_token ? 0 : positions[i - 1] + 1;
  }

 private:
  std::uint64_t length() const { return step_.length; }
  std::uint64_t start_of(std::size_t record) const { return record == 0 ? 0 : ends_[record - 1]; }

  steps::TokenWindows step_;
  /// Where each record ends in the stream.
  std::vector<std::uint64_t> ends_;
};

class Packs final : public JoinedTokens {
 public:
  Packs(const Dataset& records, steps::PackTokens step)
      : step_(std::move(step)),
        has_labels_(records.schema().find(kTokenLabels) != nullptr),
        lengths_(lengths_of(records, step_.field)) {
    const auto most = static_cast<std::uint64_t>(step_.length);
    for (std::size_t record = 0; record < lengths_.size(); ++record) {
      if (lengths_[record] > most && !step_.truncate) {
        throw UsageError(cat(impl_of(records).describe_record(record, {}), ": it has ",
                             lengths_[record], " tokens, and pack_tokens a length of ", most,
                             "; raise that, or turn truncate on"));
      }
      lengths_[record] = std::min(lengths_[record], most);
    }
    fit_best();
  }

  std::vector<std::size_t> count_samples() const override {
    std::vector<std::size_t> counts(lengths_.size());
    for (const std::size_t record : firsts_) counts[record] = 1;
    return counts;
  }

  std::vector<Piece> pieces_of(std::size_t sample, std::uint64_t /*cuts*/) const override {
    std::vector<Piece> pieces;
    for (std::size_t record = firsts_[sample]; record != kNone; record = next_[record])
      pieces.push_back({record, 0, lengths_[record]});
    return pieces;
  }

  void join(const std::vector<Piece>& pieces, const Read& read, const Rows& rows) const override {
    const Tokens tokens = filled(rows(step_.field), step_.pad_token);
    const Tokens labels = filled(rows(kTokenLabels), kIgnoredLabel);
    const Tokens positions = rows(kPositionIds);
    std::vector<std::pair<std::string, Tokens>> others{
        {has_labels_ ? kTokenLabels : step_.field, labels}};
    for (const std::string& name : step_.others) others.emplace_back(name, filled(rows(name), 0));
    std::size_t start = 0;
    for (const Piece& piece : pieces) {
      read(piece.record, [&](const RecordView& view) {
        const std::size_t length =
            copy_tokens(view, step_.field, 0, tokens.subspan(start, piece.count));
        for (const auto& [name, values] : others) {
          if (copy_tokens(view, name, 0, values.subspan(start, piece.count)) != length)
            throw BadData(
                cat("its '", name, "' has more values than it has tokens; pack it with as many"));
        }
      });
      labels[start] = kIgnoredLabel;
      std::iota(&positions[start], &positions[start] + piece.count, 0);
      start += piece.count;
    }
    std::iota(positions.begin() + static_cast<std::ptrdiff_t>(start), positions.end(), 0);
  }

 private:
  static constexpr std::size_t kNone = SIZE_MAX;

  void fit_best() {
    std::vector<std::size_t> longest_first(lengths_.size());
    std::iota(longest_first.begin(), longest_first.end(), 0);
    std::ranges::stable_sort(longest_first, std::greater(),
                             [&](std::size_t record) { return lengths_[record]; });
    next_.assign(lengths_.size(), kNone);
    // For each amount of room, the last record of each sample that has it.
    std::map<std::uint64_t, std::vector<std::size_t>> open;
    for (const std::size_t record : longest_first) {
      if (lengths_[record] == 0) break;
      std::uint64_t room = step_.length;
      if (const auto best = open.lower_bound(lengths_[record]); best == open.end()) {
        firsts_.push_back(record);
      } else {
        room = best->first;
        next_[best->second.back()] = record;
        best->second.pop_back();
        if (best->second.empty()) open.erase(best);
      }
      if (room > lengths_[record]) open[room - lengths_[record]].push_back(record);
    }
    std::ranges::sort(firsts_);
  }

  steps::PackTokens step_;
  bool has_labels_;
  std::vector<std::uint64_t> lengths_;
  /// The first record of each sample, and for each record the one that follows it there.
  std::vector<std::size_t> firsts_;
  std::vector<std::size_t> next_;
};

}  // namespace

std::shared_ptr<const JoinedTokens> JoinedTokens::of(const Dataset& records,
                                                     const PipelineSettings& settings) {
  if (!settings.joining) return nullptr;
  if (const auto* windows = std::get_if<steps::TokenWindows>(&*settings.joining))
    return std::make_shared<Windows>(records, *windows);
  return std::make_shared<Packs>(records, std::get<steps::PackTokens>(*settings.joining));
}

}  // namespace stoker
