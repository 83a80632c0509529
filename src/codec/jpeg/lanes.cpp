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

/// Writes the pixels of a group, and zeroes its coefficients.
template <int Size>
void drain_group(std::int16_t* coefficients, const Quantizer& quantizer, std::uint8_t* to,
                 std::ptrdiff_t stride) {
  if constexpr (Size == 1) {
    for (int block = 0; block < kGroupBlocks; ++block)
      to[block] = mean_of_block(coefficients[block * kPatchCoefficients], quantizer);
  } else {
    GroupVectors group;
    VI16 high = hn::Zero(DI16());
#pragma GCC unroll 32
    for (int i = 0; i < 8 * kVectorsOfAPatch; ++i) {
      const VI16 values = hn::Load(DI16(), coefficients + i * kVectorBytes / 2);
      group[i / kVectorsOfAPatch][i % kVectorsOfAPatch] = values;
      if (i >= 2 * kVectorsOfAPatch) high = hn::Or(high, values);
    }
    if (hn::AllTrue(DI16(), hn::Eq(high, hn::Zero(DI16())))) {
      idct_group<Size, false>(group, quantizer, to, stride);
    } else {
      idct_group<Size, true>(group, quantizer, to, stride);
    }
  }
#pragma GCC unroll 32
  for (int at = 0; at < kGroupCoefficients; at += kVectorBytes / 2)
    hn::Store(hn::Zero(DI16()), DI16(), coefficients + at);
}

/// Turns full strips into pixels.
class StripWriter {
 public:
  StripWriter(const JpegHeader& header, const LaneMemory& memory, const Planes& planes)
      : memory_(memory),
        count_(header.mcu_blocks()),
        luma_blocks_(header.luma_blocks()),
        capacity_(strip_mcus(count_)) {
    for (int c = 0; c < header.component_count(); ++c) {
      const int side = header.block_side(c, planes.sampling().reduction);
      const Size blocks = header.blocks_of_mcu(c);
      for (int y = 0; y < blocks.height; ++y) {
        rows_[row_count_++] = {side == 8   ? drain_group<8>
                               : side == 4 ? drain_group<4>
                               : side == 2 ? drain_group<2>
                                           : drain_group<1>,
                               &memory.quantizers[c],
                               planes[c],
                               side,
                               y * side,
                               {blocks.width * side, blocks.height * side}};
      }
    }
  }

  /// A short strip lies at the end of the lane's memory, and comes first in its run.
  void begin_strip(Lane& lane) const {
    lane.strip = (lane.run.mcus - 1) % capacity_ + 1;
    lane.k = kStripEnd - lane.strip * count_ * 64;
  }

  void write(Lane& lane, std::int16_t* coefficients) const {
    add_up_dc(lane.run.dc, lane.strip, coefficients);
    for (const Row& row : std::span(rows_).first(row_count_)) {
      std::uint8_t* to =
          row.plane.at(lane.run.column * row.mcu.width, lane.run.row * row.mcu.height + row.y);
      const int step = kGroupBlocks * row.side;
      for (int x = (lane.strip - capacity_) * row.mcu.width; x < lane.strip * row.mcu.width;
           x += step, coefficients += kGroupCoefficients) {
        if (x >= 0) {
          row.drain(coefficients, *row.quantizer, to + x, row.plane.stride);
        } else if (x > -step) {  // the pixels before a short strip are another run's
          std::uint8_t pixels[8][8 * kGroupBlocks];
          row.drain(coefficients, *row.quantizer, pixels[0], sizeof pixels[0]);
          for (int y = 0; y < row.side; ++y)
            std::memcpy(to + y * row.plane.stride, pixels[y] - x, step + x);
        }
      }
    }
    lane.run.column += lane.strip;
    lane.run.mcus -= lane.strip;
  }

 private:
  /// Turns the DC differences of a strip into values.
  void add_up_dc(std::array<std::int16_t, 3>& predictors, int mcus,
                 std::int16_t* coefficients) const {
    int position = kStripEnd - mcus * count_ * 64 + 1;
    const auto add_next = [&](std::int16_t& predictor) HWY_ATTR {
      std::int16_t& dc = coefficients[memory_.positions[position].slot];
      dc = predictor = static_cast<std::int16_t>(predictor + dc);
      position += 64;
    };
    // These stay in registers.
    auto [luma, blue, red] = predictors;
    while (position < kStripEnd) {
      for (int block = 0; block < luma_blocks_; ++block) add_next(luma);
      if (count_ == luma_blocks_) continue;
      add_next(blue);
      add_next(red);
    }
    predictors = {luma, blue, red};
  }

  /// A strip's row of blocks of one component.
  struct Row {
    decltype(&drain_group<8>) drain;
    const Quantizer* quantizer;
    Plane plane;
    /// These are in the plane's samples: a block's side, its place in the MCU, and the MCU's size.
    int side;
    int y;
    Size mcu;
  };

  const LaneMemory& memory_;
  int count_;
  int luma_blocks_;
  int capacity_;
  std::size_t row_count_ = 0;
  std::array<Row, 4> rows_{};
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
