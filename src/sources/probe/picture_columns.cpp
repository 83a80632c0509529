#include <climits>
#include <ranges>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "record/schema_rules.h"
#include "sources/files/layer_files.h"
#include "sources/probe/column_choice.h"
#include "sources/probe/image_folder.h"
#include "sources/probe/pairs.h"
#include "sources/rows/nested.h"
#include "text/text.h"

namespace stoker {
namespace {

using Kind = Object::Kind;

bool has_pixels(const Object& value) { return rank_of(value) >= 2 && !value.items.empty(); }
bool is_a_url(const Object& value) { return value.text.find("://") != value.text.npos; }
bool names_an_image(const Object& value) {
  return value.is(Kind::Text) && value.text.size() < PATH_MAX &&
         has_image_extension(trim(value.text));
}
bool lists_pictures(const Object& value) {
  return value.is(Kind::List) && !value.items.empty() &&
         (is_embedded_picture(*value.items[0]) ||
          (names_an_image(*value.items[0]) && !is_a_url(*value.items[0])));
}

/// The files that its cells would name.
std::vector<std::string> names_in(const SampledColumn& column) {
  std::set<std::string> seen;
  std::vector<std::string> names;
  for (const Object* value : column.values) {
    const bool may_be_one = value->is(Kind::Int) || is_pair(*value) ||
                            (value->is(Kind::Text) && value->text.size() < PATH_MAX);
    if (may_be_one && content_of(*value).is(Kind::None) && seen.insert(path_of(*value)).second)
      names.push_back(path_of(*value));
  }
  return names;
}

bool is_an_identifier(const std::string& name) {
  const std::string folded = lower(name);
  return std::ranges::any_of(words(folded, " _-."), [](std::string_view word) {
    return word.ends_with("id") || is_among(word, "name image img file");
  });
}

bool speaks_of_images(const std::string& name) {
  return has_word_for(name, "image") || is_among(usual_name(name), "imageid imgid");
}

bool is_a_mask_column(const ColumnChoice& choice, const SampledColumn& column) {
  const std::string name = choice.name_of(column.name);
  return is_called_masks(name) || (has_word_for(name, "mask") && !has_word_for(name, "image")) ||
         is_among(usual_name(name), "labelpath labelfile maskimage annotationpath");
}

/// How surely the column is the image, and where its files lie. It is 0 if it cannot be.
std::pair<int, FoundImages> claim_to_be_the_image(const ColumnChoice& choice,
                                                  const SampledColumn& column, bool may_search) {
  const std::string name = choice.name_of(column.name);
  const bool is_called_so = choice.usual(column.name) == "image";
  const int exactness = name == fields::kImage ? 2 : name == "file_name" ? 1 : 0;
  const bool embeds = column.any(is_embedded_picture);
  const bool has_extensions = column.any(names_an_image);
  const std::vector<std::string> names = names_in(column);
  const bool is_sure = is_called_so || embeds || (has_extensions && !column.any(is_a_url));
  if (!is_called_so && is_a_mask_column(choice, column)) return {};
  const bool may_be_ids = may_search && !is_usual_name(name) &&
                          (is_an_identifier(name) || names.size() == column.values.size() ||
                           !column.values[0]->is_number());
  FoundImages found;
  if (!names.empty() && (is_sure || may_be_ids || has_extensions)) {
    const bool searches_far =
        has_extensions || embeds || is_called_so || (speaks_of_images(name) && may_search);
    found = find_named_images(
        choice.request, choice.plan, choice.plan.files.empty() ? "" : choice.plan.files[0], names,
        searches_far && (may_search || !has_extensions || is_called_so) ? Search::ForImages
                                                                        : Search::Near);
  }
  if (embeds || (is_called_so && (column.any(has_pixels) || (exactness == 2 && names.empty()))))
    return {is_called_so ? 40 + exactness : 24, found};
  const bool exists = is_sure || has_extensions
                          ? found.hits > 0
                          : !names.empty() && 10 * found.hits >= 9 * names.size();
  const bool is_claimed = is_called_so && (exists || has_extensions || exactness > 0 ||
                                           !choice.request.options.images.empty());
  const int for_name = is_claimed ? 16 + 4 * exactness : exists && is_an_identifier(name) ? 1 : 0;
  return {for_name + (exists ? 4 : 0) + (exists && has_extensions ? 2 : 0), found};
}

void refuse_lost_images(const ColumnChoice& choice, const std::vector<SampledColumn>& columns) {
  const auto is_a_label = [&](const SampledColumn& one) {
    return choice.usual(one.name) == "label";
  };
  const bool has_images = choice.has(Role::Image) || choice.has(Role::Cameras);
  for (const SampledColumn& column : columns) {
    const std::string name = choice.name_of(column.name);
    if (choice.is_taken(column.name) || choice.is_mapped(column.name) || column.values.empty())
      continue;
    if (column.any(lists_pictures) ||
        (choice.usual(column.name) == "image" && rank_of(*column.values[0]) == 1 &&
         column.values[0]->is(Kind::List) && column.values[0]->items[0]->is(Kind::Text))) {
      choice.refuse(cat("'", name,
                        "' holds a list of masks without boxes, or of images that are no files; "
                        "give those, or leave it out with ",
                        option_mapping("_", name)));
    }
    if (has_images) continue;
    const bool is_all_there_is = choice.request.rows == nullptr && columns.size() == 2 &&
                                 std::ranges::any_of(columns, is_a_label);
    const bool is_an_id = is_an_identifier(name) && (speaks_of_images(name) || is_all_there_is) &&
                          !names_in(column).empty();
    if (!column.any(is_a_url) && (column.any(names_an_image) || is_an_id)) {
      choice.refuse(cat("no image was found for its '", name, "', such as ",
                        path_of(*column.values[0]), "; give their folder with ",
                        option_name("images"), ", or keep the column as plain data with ",
                        option_mapping(name, name)));
    }
  }
  if (!has_images && !choice.request.options.images.empty())
    choice.refuse(cat("no column names an image that exists; check ", option_name("images"),
                      ", or name it with ", option_mapping("image", "COLUMN")));
}

void plan_cameras(ColumnChoice& choice, const std::vector<SampledColumn>& columns) {
  SampledColumn listed;
  for (const SampledColumn& column : columns) {
    if (choice.is_taken(column.name) || choice.is_mapped(column.name) ||
        !column.any(lists_pictures) || is_a_mask_column(choice, column))
      continue;
    choice.take(column.name, Role::Cameras);
    choice.note(cat("the images of '", column.name, "' are the cameras ", column.name, "_0, ",
                    column.name, "_1 and so on"));
    for (const Object* list : column.values)
      listed.values.insert(listed.values.end(), list->items.begin(), list->items.end());
  }
  const std::vector<std::string> names = names_in(listed);
  if (names.empty()) return;
  const fs::path table = choice.plan.files.empty() ? "" : choice.plan.files[0];
  take_image_rule(choice.request, choice.plan,
                  find_named_images(choice.request, choice.plan, table, names, Search::ForImages));
}

const SampledColumn* plan_image(ColumnChoice& choice, const std::vector<SampledColumn>& columns) {
  constexpr std::size_t kMostSearched = 32;
  const auto embeds = [](const SampledColumn& column) { return column.any(is_embedded_picture); };
  const bool has_files =
      (choice.request.rows == nullptr || !choice.request.options.images.empty()) &&
      std::ranges::none_of(columns, embeds) && choice.plan.format != "webdataset";
  const SampledColumn* best = nullptr;
  const SampledColumn* rival = nullptr;
  std::pair<int, FoundImages> top;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const SampledColumn& column = columns[i];
    if (choice.is_taken(column.name) || choice.is_layer(column.name) ||
        (column.values.empty() && column.name != fields::kImage) ||
        (choice.is_mapped(column.name) && choice.usual(column.name) != "image"))
      continue;
    const auto claim =
        claim_to_be_the_image(choice, column, has_files && i < kMostSearched && top.first < 20);
    if (claim.first == top.first && (claim.first < 16 || embeds(column))) rival = &column;
    if (claim.first <= top.first) continue;
    top = claim;
    best = &column;
    rival = nullptr;
  }
  if (best == nullptr) return nullptr;
  if (rival != nullptr)
    choice.refuse(cat("both '", best->name, "' and '", rival->name,
                      "' give images; choose one, as with ", option_mapping("image", best->name)));
  choice.take(best->name, Role::Image);
  if (top.second.rule.folder.empty())
    top.second =
        find_named_images(choice.request, choice.plan,
                          choice.plan.files.empty() ? "" : choice.plan.files[0], {}, Search::Near);
  // The paths of a downloaded table may lead anywhere within its folder.
  if (top.second.hits == 0 && choice.request.options.images.empty() &&
      choice.request.files.is_folder(choice.request.path))
    top.second.rule.folder = choice.request.path;
  take_image_rule(choice.request, choice.plan, top.second);
  if (choice.usual(best->name) != "image")
    choice.note(
        cat("'", best->name, "' gives the images (", option_mapping("image", "COLUMN"), ")"));
  return best;
}

/// Whether the column's pictures have their images' shapes.
bool fits_as_a_layer(const ColumnChoice& choice, const std::string& column,
                     const std::string& image, const std::vector<Row>& rows) {
  constexpr std::size_t kLookedAt = 4;
  constexpr double kLeastScale = 0.25;
  const auto fits = [&](const Row& row) {
    bool is_large = false;
    problem_in([&] {
      const Object& value = cell_of(row, column);
      const Field layer = layer_like(column, file_in_cell(choice, value),
                                     file_in_cell(choice, cell_of(row, image)));
      is_large = is_embedded_picture(value) || layer.scale >= kLeastScale;
    });
    return is_large;
  };
  return std::ranges::all_of(rows | std::views::take(kLookedAt), fits);
}

}  // namespace

Bytes file_in_cell(const ColumnChoice& choice, const Object& picture) {
  const Object& content = content_of(picture);
  if (content.is(Kind::Bytes)) return layer_file(Bytes(content.text.begin(), content.text.end()));
  if (!content.is(Kind::None))
    return file_of_samples(in_a_sample_type(with_channels_last(array_in(content))), false);
  return choice.request.files.read(
      choice.request.files.locate(choice.plan.images, path_of(picture)));
}

void plan_pictures(ColumnChoice& choice, const std::vector<SampledColumn>& columns,
                   const std::vector<Row>& rows) {
  plan_cameras(choice, columns);
  const SampledColumn* image = plan_image(choice, columns);
  const bool has_boxes = std::ranges::any_of(columns, [&](const SampledColumn& column) {
    return is_among(choice.usual(column.name), "boxes bbox");
  });
  std::vector<const SampledColumn*> masks;
  for (const SampledColumn& column :
       image == nullptr ? std::span<const SampledColumn>() : columns) {
    if (choice.is_taken(column.name) || choice.is_layer(column.name) || column.values.empty())
      continue;
    const bool embeds = column.any(is_embedded_picture);
    const bool is_a_map =
        embeds || column.any(names_an_image) || (column.any(has_pixels) && !has_boxes);
    bool is_a_mask = is_a_map && is_a_mask_column(choice, column);
    if (embeds && column.name == "png")
      problem_in(
          [&] { is_a_mask = likeness_to_a_mask(file_in_cell(choice, *column.values[0])) > 0; });
    const auto has_planes = [](const Object& value) { return rank_of(value) == 3; };
    const bool is_called_masks = is_among(lower(choice.name_of(column.name)), "mask masks");
    if (has_boxes && is_called_masks && (column.any(lists_pictures) || column.any(has_planes))) {
      choice.take(column.name, Role::Masks);
    } else if (choice.name_of(column.name) == fields::kSegmentation &&
               (choice.is_mapped(column.name) || choice.plan.format == "list")) {
      masks = {&column};
      break;
    } else if (is_a_mask && !choice.is_mapped(column.name)) {
      masks.push_back(&column);
    }
  }
  if (masks.size() > 1) {
    choice.refuse(cat("both '", masks[0]->name, "' and '", masks[1]->name,
                      "' give masks; choose one, as with ",
                      option_mapping("segmentation", masks[0]->name)));
  }
  if (masks.size() == 1) {
    choice.take(masks[0]->name, Role::Segmentation);
    choice.note(cat("'", masks[0]->name, "' gives the segmentation (",
                    option_mapping("segmentation", "COLUMN"), ")"));
    if (const auto names = names_in(*masks[0]); !choice.request.options.masks.empty()) {
      choice.plan.companions[fields::kSegmentation] = {folder_of_masks(choice.request.options)};
    } else if (!names.empty() && choice.request.rows == nullptr) {
      const FoundImages found = find_named_images(choice.request, choice.plan, choice.plan.files[0],
                                                  names, Search::ForMasks);
      if (found.hits > 0) choice.plan.companions[fields::kSegmentation] = found.rule;
    }
  }

  for (const SampledColumn& column :
       image == nullptr ? std::span<const SampledColumn>() : columns) {
    const std::string name = choice.name_of(column.name);
    if (choice.is_taken(column.name) || choice.is_layer(column.name) ||
        choice.is_mapped(column.name) || is_reserved_name(name) ||
        (is_usual_name(name) && name != "target") || column.values.size() < rows.size() ||
        !(column.any(is_embedded_picture) || column.any(has_pixels)) ||
        !fits_as_a_layer(choice, column.name, image->name, rows))
      continue;
    choice.plan.layers.push_back(name);
    choice.note(cat("'", name, "' is a layer, which follows the image (",
                    option_mapping(name, name), " keeps it as plain data)"));
  }
  refuse_lost_images(choice, columns);
}

}  // namespace stoker
