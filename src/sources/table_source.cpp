#include "sources/table_source.h"

#include <ranges>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/wording.h"
#include "sources/rows/features.h"
#include "sources/rows/nested.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr std::size_t kFirstRows = 64;
constexpr std::size_t kFirstBytes = 32 << 20;
constexpr std::size_t kHeldBytes = 128 << 20;

/// About the memory that holding it takes.
std::size_t weight_of(const Object& value) {
  std::size_t bytes = sizeof(std::int64_t) + value.text.size();
  for (const Object* item : value.items) bytes += weight_of(*item);
  return bytes;
}

ClassNames described_classes(const PackRequest& request, const SourcePlan& plan) {
  if (request.rows != nullptr) {
    const GivenRows& given = *request.rows;
    ClassNames names = given.features.empty() ? ClassNames() : class_names_in_json(given.features);
    if (!given.classes.empty()) names[""] = given.classes;
    return names;
  }
  const fs::path& file = plan.description;
  if (file.extension() == ".md") return class_names_in_card(file, plan.files.at(0).parent_path());
  if (file.extension() != ".json") return {};
  return with_error_prefix([&] { return file.string(); },
                           [&] { return class_names_in_json(request.files.text(file)); });
}

}  // namespace

TableSource::TableSource(const PackRequest& request, SourcePlan plan)
    : Source(request, std::move(plan)), table_(table_of(request_, plan_)), rest_(table_({})) {
  if (request.rows != nullptr && request.rows->rereading == Rereading::Impossible &&
      request.options.shard.world_size > 1) {
    throw UsageError(request.path.string() +
                     ": it can be read only once, so it cannot be packed in shards; pack each part "
                     "of it by itself");
  }
  if (request.rows != nullptr || request.options.shard.world_size > 1) {
    std::optional<TableSurvey> planned = TableSurvey::in(plan_);
    is_survey_planned_ = planned.has_value();
    if (planned) found_ = std::move(*planned);
    if (!planned && !plan_.survey.empty()) {
      request.warn(cat(request.path.string(),
                       ": its plan was edited, so each shard reads all of it; ",
                       "to spare that, renew the plan with ",
                       worded("folder2lmdb PLAN --plan", "stoker.probe(plan)")));
    }
  }
  if (is_survey_planned_ && request.rows == nullptr) return;
  while (held_.size() < kFirstRows && hold_another(kFirstBytes)) continue;
  if (!held_.empty() && held_[0].parser->class_names) class_names_ = *held_[0].parser->class_names;
  if (auto problem = problem_in([&] { class_names_.merge(described_classes(request, plan_)); }))
    request.warn("no names of classes are taken from " + *problem);
}

/// Reads one more row ahead, unless that many bytes are held.
bool TableSource::hold_another(std::size_t most_bytes) {
  constexpr std::size_t kBytesPerRow = 256;
  RawRow raw;
  if (held_bytes_ >= most_bytes || !rest_(raw)) return false;
  Arena arena;
  held_bytes_ += kBytesPerRow;
  problem_in([&] {
    for (const Cell& cell : raw.parse(arena)) held_bytes_ += weight_of(*cell.value);
  });
  held_.push_back(std::move(raw));
  return true;
}

Row TableSource::parse(const RawRow& raw, Arena& arena) const {
  Row row = raw.parse(arena);
  spread_objects(row, plan_.objects, arena);
  return row;
}

std::vector<Row> TableSource::first_rows(Arena& arena) const {
  std::vector<Row> rows;
  std::optional<std::string> first_problem;
  for (const RawRow& raw : held_ | std::views::take(kFirstRows)) {
    const auto problem = problem_in([&] { rows.push_back(parse(raw, arena)); });
    if (problem && !first_problem) first_problem = cat(raw.place(), ": ", *problem);
  }
  if (rows.empty())
    throw BadData(
        first_problem.value_or(request_.path.string() + ": it holds no records; check the source"));
  return rows;
}

const std::vector<std::string>* TableSource::class_names_of(std::string_view column) const {
  const auto found = class_names_.find(column);
  return found == class_names_.end() ? nullptr : &found->second;
}

/// An image's rows need not be neighbours. It takes the place of its first.
void TableSource::gather_rows() {
  std::unordered_map<std::string, std::size_t> group_of;
  const auto add = [&](RawRow& raw) {
    Arena arena;
    // A row that cannot be read is a group of its own, to be reported in its turn.
    std::size_t group = groups_.size();
    problem_in([&] {
      const std::string key = key_of(path_of(cell_of(raw.parse(arena), image_column_)));
      if (!key.empty()) group = group_of.try_emplace(key, group).first->second;
    });
    if (group == groups_.size()) groups_.emplace_back();
    groups_[group].push_back(std::move(raw));
  };
  // The first rows stay, for the probe to look at.
  for (RawRow raw : held_) add(raw);
  for (RawRow raw; rest_(raw);) add(raw);
}

/// One row for the sample, with a list for each column that is not about the image as a whole.
Row TableSource::join_rows(Sample rows, Arena& arena, std::string& place) const {
  if (!plan_.gather) return parse(rows[0], arena);
  struct Joined {
    Role role;
    Object* list;
  };
  Row joined;
  std::vector<Joined> columns;
  std::size_t count = 0;
  for (const RawRow& part : rows) {
    try {
      const Row row = parse(part, arena);
      std::vector<std::size_t> places;
      bool has_coordinates = false;
      bool has_a_box = false;
      for (std::size_t i = 0; i < row.size(); ++i) {
        const Cell& cell = row[i];
        const bool is_in_place = i < joined.size() && joined[i].name == cell.name;
        places.push_back(
            is_in_place ? i : std::ranges::find(joined, cell.name, &Cell::name) - joined.begin());
        if (places.back() == joined.size()) {
          const auto planned = roles_.find(cell.name);
          const Role role = planned == roles_.end() ? Role::Field : planned->second;
          const bool is_whole = role >= Role::Image && role <= Role::Height;
          columns.push_back({role, is_whole ? nullptr : &arena.add(Object::Kind::List)});
          joined.push_back(
              {arena.keep(std::string(cell.name)), is_whole ? cell.value : columns.back().list});
        }
        const bool is_coordinate = columns[places.back()].role == Role::Boxes;
        has_coordinates = has_coordinates || is_coordinate;
        has_a_box = has_a_box || (is_coordinate && !cell.value->is(Object::Kind::None));
      }
      if (has_coordinates && !has_a_box) continue;
      for (std::size_t i = 0; i < row.size(); ++i) {
        const auto [role, list] = columns[places[i]];
        const Object& value = *row[i].value;
        if (list == nullptr) continue;
        if (plan_.text.values_repeat) {
          if (role == Role::Boxes) value.as_numbers(row[i].name);
          list->items.insert(list->items.end(), value.items.begin(), value.items.end());
          continue;
        }
        if (role == Role::Boxes &&
            (value.is(Object::Kind::None) || (value.is(Object::Kind::Text) && !has_whole_boxes_)))
          value.as_number(row[i].name);
        list->items.resize(count, &Object::none());
        list->items.push_back(&value);
      }
      ++count;
    } catch (const DataError&) {
      place = part.place();
      throw;
    }
  }
  for (const Joined& column : columns) {
    if (column.list != nullptr && !plan_.text.values_repeat)
      column.list->items.resize(count, &Object::none());
  }
  return joined;
}

bool TableSource::is_in_split(const Row& row) {
  if (!split_column_.empty()) return takes_split(trim(cell_of(row, split_column_).text));
  return !plan_.split_by_folders || takes_image(key_of(path_of(cell_of(row, image_column_))));
}

void TableSource::see(Sample rows) {
  Arena arena;
  std::string place;
  if (!is_survey_planned_) found_.sections.see(rows[0], size_);
  bool is_taken = true;  // a row that cannot be read may belong to any split, and read() reports it
  const auto problem = problem_in([&] {
    const Row row = join_rows(rows, arena, place);
    is_taken = is_in_split(row);
    const Object& image = cell_of(row, image_column_);
    if (image.is(Object::Kind::Text))
      image_hashes_.push_back(std::hash<std::string>()(key_of(image.text)));
    const Object& name = key_column_.empty() ? image : cell_of(row, key_column_);
    if (name.is(Object::Kind::Text)) found_.names = hash(bytes_of(name.text), found_.names);
    survey_.see(row, rows[0], arena);
  });
  if (problem && first_problem_.empty())
    first_problem_ = cat(place.empty() ? rows[0].place() : place, ": ", *problem);
  size_ += is_taken ? 1 : 0;
}

void TableSource::survey_rows(Rereading rereading) {
  // Each shard of a program's dataset would make all the items that are held.
  const bool holds_more = rereading != Rereading::Cheap &&
                          (request_.options.shard.world_size == 1 || has_other_splits());
  while (holds_more && hold_another(kHeldBytes)) continue;
  for (const RawRow& raw : held_) see({&raw, 1});
  has_seen_all_ = holds_more ? held_bytes_ < kHeldBytes
                             : held_.size() < kFirstRows && held_bytes_ < kFirstBytes;
  if (has_seen_all_) return;
  const auto names_classes = [&](const ColumnFacts& column) {
    return column.hint == Role::Label && column.has_text && class_names_of(column.name) == nullptr;
  };
  const bool needs_classes = plan_.classes.empty() && class_names_of("") == nullptr &&
                             std::ranges::any_of(survey_.columns(), names_classes);
  if (rereading == Rereading::Costly && needs_classes) {
    request_.warn(cat(request_.path.string(), ": its labels are names, so it is read twice, first ",
                      "to find them all; list them with ", option_name("classes"),
                      " to save that"));
  } else if (rereading != Rereading::Cheap) {
    size_ = request_.rows->size;
    return;
  }
  std::vector<std::string> unneeded;
  Arena arena;
  const std::vector<Row> first = first_rows(arena);
  for (const Cell& cell : first[0]) {
    const auto role = roles_.find(cell.name);
    if (role != roles_.end() &&
        (role->second == Role::Image || role->second == Role::Segmentation) &&
        !content_of(*cell.value).is(Object::Kind::None))
      unneeded.emplace_back(cell.name);
  }
  const RowReader all = table_(unneeded);
  std::size_t count = 0;
  for (RawRow raw; all(raw);) {
    if (count++ >= held_.size()) see({&raw, 1});
  }
  has_seen_all_ = true;
}

void TableSource::survey() {
  for (const PlannedColumn& column : plan_.columns) {
    roles_.emplace(column.name, column.role);
    if (column.role == Role::Image) image_column_ = column.name;
    if (column.role == Role::Key) key_column_ = column.name;
    if (column.role == Role::Split) split_column_ = column.name;
  }
  has_whole_boxes_ = std::ranges::count(plan_.columns, Role::Boxes, &PlannedColumn::role) == 1;
  const auto hint_for = [this](std::string_view column) {
    const auto planned = roles_.find(column);
    if (planned == roles_.end()) return hints(column);
    const Role role = planned->second;
    if (is_of_labels(role)) return Role::Label;
    return role == Role::Boxes && !has_whole_boxes_ ? Role::Field : role;
  };
  survey_ = ColumnSurvey(hint_for);
  if (!is_survey_planned_ || request_.rows != nullptr) survey_all();
  if (is_survey_planned_) {
    take_planned_survey();
    survey_ = ColumnSurvey(hint_for);
    found_.give_columns(survey_);
  }
  see_labels();
}

void TableSource::take_planned_survey() {
  class_names_ = found_.class_names;
  has_seen_all_ = request_.rows == nullptr;
  if (has_seen_all_) {
    size_ = found_.records;
    return;
  }
  // These rows may lack a value that all of the sample had. Their part still joins the others.
  for (TableSurvey::Column& column : found_.columns) {
    const std::size_t own = survey_.number_of(column.name);
    column.field.optional = column.field.optional || own == survey_.columns().size() ||
                            survey_.field_of(survey_.columns()[own]).optional;
  }
}

void TableSource::survey_all() {
  size_ = 0;
  // A column may have values only in samples that are bad.
  Arena arena;
  for (const Row& row : first_rows(arena)) problem_in([&] { survey_.values_of(row, arena); });
  if (plan_.gather) {
    gather_rows();
    for (const std::vector<RawRow>& group : groups_) see(group);
    has_seen_all_ = true;
  } else {
    survey_rows(request_.rows != nullptr ? request_.rows->rereading : Rereading::Cheap);
  }
  if (survey_.rows() == 0) throw BadData(first_problem_);
  std::ranges::sort(image_hashes_);
  repeats_images_ = std::ranges::adjacent_find(image_hashes_) != image_hashes_.end();
  image_hashes_ = {};
}

void TableSource::see_labels() {
  classes_ = {};
  for (const PlannedColumn& column : plan_.columns) {
    if (column.role == Role::Flag) classes_.own.names.push_back(column.name);
    const std::size_t number = survey_.number_of(column.name);
    const bool has_several = column.role == Role::Labels;
    if (number == survey_.columns().size() || !is_of_labels(column.role)) continue;
    const ColumnFacts& facts = survey_.columns()[number];
    for (const std::string_view key : {std::string_view(column.name), std::string_view()}) {
      if (class_names_of(key) != nullptr && classes_.own.names.empty())
        classes_.own.names = *class_names_of(key);
    }
    for (const auto& [text, count] : facts.values) {
      if (!has_several) classes_.see(text, facts.has_text);
      for (const std::string& label : labels_in(has_several ? text : "", column))
        classes_.see(label, !parse_whole_number(label));
    }
  }
  if (plan_.description.extension() != ".md" && plan_.description.extension() != ".json" &&
      !plan_.description.empty())
    classes_.own = read_mask_classes(files_, plan_.description);
}

void TableSource::look_at_pixels() {
  /// From this many pixels on, a PNG costs much more to keep and to load than a JPEG.
  constexpr std::size_t kManyPixels = std::size_t{128} * 128;
  Arena arena;
  std::vector<Array> arrays;
  for (const Row& row : first_rows(arena)) {
    const Object& content = content_of(cell_of(row, image_column_));
    found_.has_paths = !image_column_.empty() && content.is(Object::Kind::None);
    if (rank_of(content) >= 2) problem_in([&] { arrays.push_back(array_in(content)); });
  }
  const std::string place = request_.path.string();
  found_.scale = scale_of(arrays);
  if (found_.scale == PixelScale::ByteFractions)
    request_.warn(place +
                  ": its pixels are 8-bit values divided by 255, and are stored as those values");
  const auto is_large = [](const Array& pixels) { return pixels.size() >= 3 * kManyPixels; };
  const WriterOptions& writing = request_.options.writer;
  if (std::ranges::any_of(arrays, is_large) && writing.quality == 0 && !writing.fast) {
    request_.warn(cat(
        place, ": it gives pixels and not files, so they are stored without loss, which ",
        "for photos is about ten times a JPEG's size and twenty times as slow to load; give the ",
        "files' paths or bytes, or use ",
        worded("--fast or --quality 90", "fast=True or quality=90")));
  }
}

void TableSource::declare_fields() {
  Mapper& mapper = mapper_.emplace(*this, classes_, survey_, schema_);
  if (!is_survey_planned_) {
    look_at_pixels();
    found_.records = size_;
    found_.class_names = class_names_;
    found_.take_columns(survey_, plan_);
    for (const fs::path& file : plan_.files)
      found_.marks.push_back(TableSurvey::mark_of(files_, file));
    plan_.survey.clear();
    // All of a table's rows are needed to gather any of them.
    if (!plan_.gather || request_.rows != nullptr) found_.store_in(plan_);
  }
  mapper.scale = found_.scale;
  if (plan_.gather) held_.clear();
}

std::vector<std::uint64_t> TableSource::cuts() const {
  std::vector<std::uint64_t> cuts;
  // A shard without a plan has read all of the table anyway.
  if (!is_survey_planned_ || found_.has_paths ||
      !is_among(plan_.format, "webdataset parquet arrow"))
    return cuts;
  for (const TableSections::Section& section : found_.sections.all) cuts.push_back(section.first);
  cuts.push_back(size_);
  cuts.erase(std::ranges::unique(cuts).begin(), cuts.end());
  return cuts;
}

bool TableSource::read_only(const Runs& runs) {
  if (plan_.gather || (request_.rows != nullptr && has_other_splits())) return false;
  const auto is_record = [this](const RawRow& raw) {
    Arena arena;
    bool is_taken = true;
    if (has_other_splits()) problem_in([&] { is_taken = is_in_split(parse(raw, arena)); });
    return is_taken;
  };
  held_.clear();
  rest_ = request_.rows != nullptr ? given_rows(request_, request_.rows->table, plan_, runs)({})
                                   : found_.read(request_, plan_, runs, is_record);
  wanted_ = runs;
  fingerprint_ = hash(bytes_of(plan_.survey)) | 1;
  return true;
}

bool TableSource::read(SourceItem& item) {
  for (std::vector<RawRow> rows(1); mapper_; item = {}) {
    if (!groups_.empty()) {
      rows = std::move(groups_.front());
      groups_.pop_front();
    } else if (!held_.empty()) {
      rows[0] = std::move(held_.front());
      held_.pop_front();
    } else if (plan_.gather || !rest_(rows[0])) {
      break;
    }
    item.origin = rows[0].place();
    Arena arena;
    bool is_taken = true;
    std::vector<const Object*> values;
    item.guard([&] {
      const Row row = join_rows(rows, arena, item.origin);
      is_taken = is_in_split(row);
      item.ignores_exif = !cell_of(row, kIgnoresExif).is(Object::Kind::None);
      values = survey_.values_of(row, arena);
    });
    if (!is_taken) continue;
    // A row that does not fit is sound, and must not be skipped as a bad one would be.
    if (!has_seen_all_) {
      const bool has_all_classes =
          !classes_.own.names.empty() ||
          !std::visit([](const auto& given) { return given.empty(); }, request_.options.classes);
      with_error_prefix([&] { return item.origin; },
                        [&] { mapper_->check_unseen(values, has_all_classes); });
    }
    if (item.problem.empty()) item.guard([&] { mapper_->fill(values, arena, item); });
    const std::uint64_t number = take_first(wanted_);
    if (item.record.key.empty() && item.problem.empty())
      item.record.key =
          (request_.rows != nullptr ? request_.rows->key_prefix : "") + std::to_string(number);
    return true;
  }
  if (size_ == 0 || wanted_.empty() || wanted_.front().begin == size_) return false;
  throw BadData(cat(request_.path.string(), ": it has ended after ", wanted_.front().begin,
                    " of its ", size_, " rows; keep it as it is while it is packed"));
}

std::unique_ptr<Source> open_table(const PackRequest& request, SourcePlan plan) {
  return std::make_unique<TableSource>(request, std::move(plan));
}

}  // namespace stoker
