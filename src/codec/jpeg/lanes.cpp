#include "codec/jpeg/lanes.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/jpeg/lanes.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "codec/jpeg/idct-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

struct Lane {
  std::uint64_t window = 0;
  std::uint64_t k = 0;
  /// What is left of the run, the current strip included.
  Run run;
  int strip = 0;
};

/// Stops the compiler from gathering the lanes' state into vectors, which then live on the stack.
HWY_INLINE std::uint64_t in_register(std::uint64_t value) {
  asm("" : "+r"(value));
  return value;
}

/// Decodes symbols in the first Count lanes until one of them fills its strip.
template <int Count>
HWY_NOINLINE void advance(LaneMemory& memory, Lane* lanes) {
  const HuffmanTables& tables = memory.huffman.tables();
  std::uint64_t window[Count];
  std::uint64_t k[Count];
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i) {
    window[i] = in_register(lanes[i].window);
    k[i] = in_register(lanes[i].k);
  }
  std::uint64_t reached = 0;
  while (reached < kStripEnd) {
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) refill(window[i], memory.at[i]);
    // Keeps the read pointers in memory: they are rarely needed, and registers are short.
    asm volatile("" ::: "memory");
#pragma GCC unroll 8
    for (int step = 0; step < kStepsPerRefill; ++step) {
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) {
        const std::uint32_t value = decode_symbol(tables, memory.positions[k[i]].table, window[i],
                                                  memory.at[i], k[i], memory.invalid);
        memory.coefficients[i][memory.positions[k[i]].slot] = static_cast<std::int16_t>(value);
      }
    }
    asm volatile("" ::: "memory");
    static_assert(std::has_single_bit(unsigned{kStripEnd}));
    reached = 0;
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) reached |= k[i];
  }
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i) {
    lanes[i].window = in_register(window[i]);
    lanes[i].k = in_register(k[i]);
  }
}

template <int Count>
void advance_lanes(int active, LaneMemory& memory, Lane* lanes) {
  if (active == Count) {
    advance<Count>(memory, lanes);
  } else if constexpr (Count > 1) {
    advance_lanes<Count - 1>(active, memory, lanes);
  }
}

/// Turns full strips into pixels.
class StripWriter {
 public:
  StripWriter(const JpegHeader& header, const LaneMemory& memory, const Planes& planes)
      : count_(header.mcu_blocks()),
        luma_blocks_(header.luma_blocks()),
        capacity_(strip_mcus(count_)) {
    const Sampling& sampling = planes.sampling();
    const int luma_size = 8 / sampling.reduction;
    for (int b = 0; b < count_; ++b) {
      const int c = header.component_of(b);
      const int size = c == 0 ? luma_size : luma_size * header.blocks_x / sampling.chroma_x;
      blocks_[b] = {size == 8   ? idct_pair<8>
                    : size == 4 ? idct_pair<4>
                    : size == 2 ? idct_pair<2>
                                : idct_pair<1>,
                    memory.quantizers[c].data(),
                    planes[c],
                    c == 0 ? b % header.blocks_x * size : 0,
                    c == 0 ? b / header.blocks_x * size : 0,
                    c == 0 ? header.blocks_x * size : size,
                    c == 0 ? header.blocks_y * size : size};
    }
  }

  /// A short strip lies at the end of the lane's memory, and comes first in its run.
  void begin_strip(Lane& lane) const {
    lane.strip = (lane.run.mcus - 1) % capacity_ + 1;
    lane.k = kStripEnd - lane.strip * count_ * 64;
  }

  void write(Lane& lane, std::int16_t* coefficients) const {
    const int first = capacity_ - lane.strip;
    add_up_dc(lane.run.dc, first, coefficients);
    const int pair_step = count_ * 128;
    const std::int16_t* end = coefficients + capacity_ / 2 * pair_step;
    for (int b = 0; b < count_; ++b) {
      const Block block = blocks_[b];
      std::uint8_t* left = block.plane.at(lane.run.column * block.mcu_width + block.x,
                                          lane.run.row * block.mcu_height + block.y);
      // A strip of an odd length starts with the second block of a pair.
      std::uint8_t* right = left + (first % 2 == 0 ? block.mcu_width : 0);
      for (std::int16_t* pair = coefficients + first / 2 * pair_step; pair < end;
           pair += pair_step) {
        block.idct(pair + b * 128, block.quantizer, left, right, block.plane.stride);
        left = right + block.mcu_width;
        right = left + block.mcu_width;
      }
    }
    lane.run.column += lane.strip;
    lane.run.mcus -= lane.strip;
  }

 private:
  /// Turns the DC differences into values, from MCU `first` of the strip on.
  void add_up_dc(std::array<std::int16_t, 3>& predictors, int first,
                 std::int16_t* coefficients) const {
    const auto add = [](std::int16_t& predictor, std::int16_t& dc)
                         HWY_ATTR { dc = predictor = static_cast<std::int16_t>(predictor + dc); };
    // These stay in registers.
    auto [luma, blue, red] = predictors;
    const bool has_chroma = count_ > luma_blocks_;
    const int luma_end = luma_blocks_ * 128;
    for (int mcu = first; mcu < capacity_; ++mcu) {
      std::int16_t* dc = coefficients + (mcu >> 1) * count_ * 128 + (mcu & 1) * 8;
      for (int at = 0; at < luma_end; at += 128) add(luma, dc[at]);
      if (!has_chroma) continue;
      add(blue, dc[luma_end]);
      add(red, dc[luma_end + 128]);
    }
    predictors = {luma, blue, red};
  }

  struct Block {
    decltype(&idct_pair<8>) idct;
    const std::int16_t* quantizer;
    Plane plane;
    int x;
    int y;
    int mcu_width;
    int mcu_height;
  };

  int count_;
  int luma_blocks_;
  int capacity_;
  std::array<Block, 6> blocks_{};
};

}  // namespace

bool decode_in_lanes(const JpegHeader& header, const std::uint8_t* stream,
                     std::span<const Run> runs, LaneMemory& memory, const Planes& planes) {
  const StripWriter writer(header, memory, planes);
  std::array<Lane, kLanes> lanes;
  std::size_t next = 0;
  const auto start_run = [&](int i) HWY_ATTR {
    lanes[i].run = runs[next++];
    memory.at[i] = stream + lanes[i].run.first_bit / 8;
    lanes[i].window = open_window(memory.at[i], lanes[i].run.first_bit % 8);
    writer.begin_strip(lanes[i]);
  };
  memory.invalid = false;
  int active = 0;
  while (active < kLanes && next < runs.size()) start_run(active++);

  while (active > 0) {
    advance_lanes<kLanes>(active, memory, lanes.data());
    for (int i = active - 1; i >= 0; --i) {
      Lane& lane = lanes[i];
      if (lane.k < kStripEnd) continue;
      if (memory.invalid || bit_position(lane.window, memory.at[i], stream) > lane.run.end_bit) {
        return false;
      }
      writer.write(lane, memory.coefficients[i].data());
      if (lane.run.mcus > 0) {
        writer.begin_strip(lane);
      } else if (next < runs.size()) {
        start_run(i);
      } else if (i != --active) {
        lane = lanes[active];
        memory.at[i] = memory.at[active];
        memory.coefficients[i].swap(memory.coefficients[active]);
      }
    }
  }
  return true;
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(decode_in_lanes);

bool decode_runs(const JpegHeader& header, const std::uint8_t* stream, std::span<const Run> runs,
                 LaneMemory& memory, const Planes& planes) {
  return HWY_DYNAMIC_DISPATCH(decode_in_lanes)(header, stream, runs, memory, planes);
}

}  // namespace stoker
#endif
