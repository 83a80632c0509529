#pragma once

#include <functional>
#include <vector>

#include "codec/coefficients/tile_reader.h"
#include "codec/jpeg/block_rows.h"

namespace stoker {

/// Decodes coefficient tiles, and reads only those that it needs. One per thread; it keeps its
/// memory. It stays within its buffers whatever the tiles hold, and throws DataError.
class CoefficientDecoder {
 public:
  /// `layout` points into the front of `tiles`. `region` is on the grid of
  /// layout.sampling(reduction). The planes equal libjpeg-turbo's.
  void decode(const CoefficientLayout& layout, const Payload& tiles, const Rect& region,
              int reduction, Planes& planes);
  /// Tells the storage which bytes decode() will read.
  void announce(const CoefficientLayout& layout, const Payload& tiles, const Rect& region,
                int reduction);
  /// Gives `visit` all coefficients from the top down.
  void read_rows(const CoefficientLayout& layout, ByteSpan tiles, const BlockRows::Visit& visit);
  /// Returns the JPEG file that the tiles were made of, which their hash confirms.
  Bytes restore(const Payload& tiles);

 private:
  /// A part of a tile that is to be read.
  struct Job {
    int component;
    TilePart part;
    /// The tile's blocks in its component, and those of them that are wanted.
    Rect blocks;
    Rect wanted;
    /// Its place in `dc_`.
    std::size_t number;
  };
  using Visit = std::function<void(const Job& job, ByteSpan ac, const WantedBlocks& blocks)>;

  /// Adds the jobs for these blocks of a component.
  void add_jobs(const CoefficientLayout& layout, int component, const Rect& blocks, bool needs_ac);
  void plan_region(const CoefficientLayout& layout, const Rect& region, int reduction);
  /// Gives `visit` each tile of the jobs. Its AC part is empty unless that was needed.
  void run_jobs(const Payload& tiles, const Visit& visit);

  std::vector<Job> jobs_;
  std::vector<ByteRange> ranges_;
  std::array<bool, 3> needs_ac_{};
  /// For the tiles of one component.
  std::vector<DcTile> dc_;
  TileMemory memory_;
  BlockRows rows_;
};

}  // namespace stoker
