#include "batch/tracks.h"

#include "base/hash.h"
#include "base/streams.h"
#include "base/wording.h"
#include "batch/batch_spec.h"
#include "record/layers.h"
#include "record/original_size.h"

namespace stoker {
namespace {

constexpr std::size_t kMostOffsets = 1 << 16;

class Planner {
 public:
  Planner(const BatchSpec& whole, const LoaderOptions& options)
      : whole_(whole), settings_(whole.settings()), options_(options) {}

  std::vector<Track> plan() {
    check();
    std::vector<Field> own;
    std::vector<Field> of_clip;
    std::vector<Field> of_image;
    for (const Field& field : stored_.fields) {
      if (goes_with_image(field)) {
        of_image.push_back(field);
      } else if (!is_camera(field) && !options_.window.contains(field.name)) {
        (changes_through_clip(field) ? of_clip : own).push_back(field);
      }
    }
    add({}, own);
    if (!of_clip.empty()) add(timed(""), of_clip);
    for (const Field& field : stored_.fields) {
      if (field.type == FieldType::Image && is_wanted(field.name)) {
        Track track = timed(field.name);
        track.picture = field.name;
        track.is_optional = field.optional;
        add(track, is_camera(field) ? std::vector{Field::image()} : of_image);
      } else if (!is_picture(field) && options_.window.contains(field.name)) {
        add(timed(field.name), {field});
      }
    }
    return std::move(tracks_);
  }

 private:
  bool is_wanted(const std::string& picture) const {
    return !options_.cameras || std::ranges::count(*options_.cameras, picture) > 0;
  }

  bool goes_with_image(const Field& field) const {
    if (field.name == fields::kLabel && settings_.mix) return true;
    return (is_picture(field) && !is_camera(field)) || field.per_box ||
           field.type == FieldType::Masks || is_original_size(field) ||
           settings_.columns.cover(field.name);
  }

  bool changes_through_clip(const Field& field) const {
    return settings_.clip && field.type == FieldType::Array && field.name != fields::kLabel &&
           field.name != fields::kMultiHot && field.name != stored_.sequence;
  }

  /// A track with the window of this field, or else with the clip's frames, or else with one.
  Track timed(const std::string& name) const {
    if (const auto window = options_.window.find(name); window != options_.window.end())
      return {{}, window->second, window->second.size(), true, name};
    if (!settings_.clip) return {};
    return {{}, {}, static_cast<std::size_t>(settings_.clip->length), true, name};
  }

  void check() const {
    std::vector<std::string> pictures;
    for (const Field& field : stored_.fields) {
      if (field.type == FieldType::Image) pictures.push_back(field.name);
    }
    for (const std::string& name : options_.cameras.value_or(std::vector<std::string>())) {
      if (std::ranges::count(pictures, name) == 0)
        throw UsageError(cat("it has no camera '", name, "'; it has ",
                             pictures.empty() ? "none" : join(pictures)));
    }
    for (const auto& [name, offsets] : options_.window) {
      const Field* field = stored_.find(name);
      if (field == nullptr)
        throw UsageError(cat("it has no field '", name, "' for a window; see stoker info"));
      if (offsets.empty() || offsets.size() > kMostOffsets)
        throw UsageError(cat("the window of '", name, "' must have from 1 to 65,536 offsets"));
      if (name != fields::kImage && goes_with_image(*field))
        throw UsageError(cat("'", name, "' follows the image; give the window to 'image'"));
      if (field->type == FieldType::TextList || field->type == FieldType::Bytes)
        throw UsageError(cat("'", name, "' has no place in a batch, and so takes no window"));
    }
    require(settings_.clip || whole_.table.made_for().empty(),
            "windows do not go with each_box, tiles, token_windows or pack_tokens");
    require(!settings_.mix || (!has_cameras(stored_) && is_wanted(fields::kImage)),
            "mix blends only the image, and not cameras; leave it out");
  }

  /// Whether a track with these fields runs the step.
  static bool takes(const Step& step, const Track& track, const Schema& schema) {
    if (step.as<steps::Clip>() != nullptr) return false;
    if (const auto* plain = step.as<steps::PlainColumn>())
      return schema.find(plain->column) != nullptr;
    if (const auto* masking = step.as<steps::MaskTokens>())
      return schema.find(masking->field) != nullptr;
    if (const auto* format = step.as<steps::FormatTokens>())
      return schema.find(format->field) != nullptr;
    return track.picture == fields::kImage ||
           (!track.picture.empty() && kind_of(step) != StepKind::Annotations);
  }

  void add(Track track, std::vector<Field> fields) {
    Schema schema{std::move(fields)};
    if (track.picture == fields::kImage) {
      schema =
          Schema{schema.fields, stored_.classes, {}, stored_.keypoint_names, stored_.keypoint_flip};
    }
    std::vector<Step> list;
    std::ranges::copy_if(whole_.given_pipeline->steps(), std::back_inserter(list),
                         [&](const Step& step) { return takes(step, track, schema); });
    // What a custom step adds is the image's.
    const std::string& target = whole_.target.name();
    const bool is_added =
        stored_.find(target) == nullptr &&
        (settings_.makes_token_labels ? tracks_.empty() : track.picture == fields::kImage);
    const auto spec =
        std::make_shared<BatchSpec>(whole_, Pipeline(list, settings_.decode), schema, options_,
                                    schema.find(target) != nullptr || is_added);
    const PipelineSettings& own = spec->settings();
    if (!track.picture.empty() && (track.has_time_axis || track.picture != fields::kImage)) {
      require(!own.patches, "format_patches takes neither clips nor cameras; leave it out");
      require(track.picture == fields::kImage || !spec->pipeline.has_views(),
              "cameras have no views; leave that step out");
      if (!own.step_for_one_frame.empty())
        throw UsageError(cat(own.step_for_one_frame,
                             " works on single images, and not on clips or cameras; leave it out"));
    }
    require(!spec->pipeline.combines(),
            "steps that combine images do not go with windows; leave them out");
    track.spec = spec;
    tracks_.push_back(std::move(track));
  }

  const BatchSpec& whole_;
  const PipelineSettings& settings_;
  const LoaderOptions& options_;
  const Schema& stored_ = whole_.table.records().schema();
  std::vector<Track> tracks_;
};

}  // namespace

bool Track::narrow(const RecordView& stored, RecordView& own) const {
  static const Field image = Field::image();
  own = stored;
  const bool is_of_camera = !picture.empty() && picture != fields::kImage;
  std::erase_if(own.entries, [&](const RecordView::Entry& entry) {
    return is_of_camera ? entry.field->name != picture
                        : spec->settings().schema.find(entry.field->name) == nullptr;
  });
  if (!spec->has_labels) {
    own.label = -1;
    own.label_is_given = false;
  }
  if (!is_of_camera || own.entries.empty()) return !is_of_camera;
  own.entries[0].field = &image;
  own.image = own.entries[0].payload;
  own.seek_index = own.entries[0].seek_index;
  return true;
}

SampleSeed Track::seed_for(SampleSeed of_sample) const {
  if (!picture.empty() && picture != fields::kImage)
    of_sample.position =
        Random{of_sample.position, stream::kCamera, hash(bytes_of(picture))}.bits();
  return of_sample;
}

bool needs_tracks(const Schema& schema, const PipelineSettings& settings,
                  const LoaderOptions& options) {
  return settings.clip || !options.window.empty() || options.cameras || has_cameras(schema);
}

std::vector<Track> plan_tracks(const BatchSpec& whole, const LoaderOptions& options) {
  const std::string path = whole.dataset.path().string();
  try {
    return Planner(whole, options).plan();
  } catch (const UsageError& error) {
    if (std::string_view(error.what()).starts_with(path)) throw;
    throw UsageError(cat(path, ": ", error.what()));
  }
}

}  // namespace stoker
