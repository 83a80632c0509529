#include "drawing/record_picture.h"

#include "dataset/dataset_impl.h"
#include "drawing/annotated.h"
#include "image/renderer.h"

namespace stoker::drawing {

Drawing draw_record(const Dataset& dataset, std::size_t index, int side,
                    std::optional<std::size_t> marked_box) {
  RecordBuffer buffer;
  return impl_of(dataset).with_record(index, buffer, [&](const RecordView& view) {
    Renderer renderer;
    renderer.decoder().open_all_bands(view.image);
    const Bands bands = renderer.decoder().bands();
    const bool is_deep = bands.sample_bytes > 1;
    const PictureFormat format{is_deep ? SampleFormat{bands.colors, bands.sample_bytes, true}
                                       : SampleFormat{}};
    GeometryPlan plan = renderer.open(view.image, view.seek_index, true, format.samples);
    const int longer = std::max(plan.x.size, plan.y.size);
    if (longer > side) {
      for (Axis* axis : {&plan.x, &plan.y})
        axis->resize(std::max(static_cast<int>(std::int64_t{axis->size} * side / longer), 1));
    }
    const Array picture = renderer.render(plan, format);
    const Record record = view.to_record(false);
    Drawing image = draw_annotated(picture, side, record, longer, dataset.schema()).drawing;
    if (marked_box) mark_box(image, record, *marked_box, longer);
    return image;
  });
}

}  // namespace stoker::drawing
