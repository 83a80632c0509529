// The text formats: lists, tables, annotation files, checkpoints and pipelines.

#include <cstdlib>

#include "augment/bound_pipeline.h"
#include "base/bytes.h"
#include "pack/declared_size.h"
#include "pack/shard_selection.h"
#include "record/schema_rules.h"
#include "sources.h"
#include "sources/probe/probe.h"
#include "stoker/fetcher.h"
#include "stoker/pack.h"
#include "support/files.h"
#include "targets.h"

namespace stoker::fuzz {
namespace {

/// What a packer's thread does with an item, as if its image were 40x30.
void finish(SourceItem& item, const Schema& schema, const AnnotationRules& rules) {
  const std::int64_t declared = std::int64_t{item.declared_width} * item.declared_height;
  if (!item.problem.empty() || !item.mask.empty() || declared > 1 << 16) return;
  item.record.width = 40;
  item.record.height = 30;
  std::vector<std::string> warnings;
  finish_annotations(item, 6, rules, warnings);
  for (const Field& field : schema.fields) {
    if (field.type != FieldType::Image) check_field_of(item.record, field, schema);
  }
}

/// The slashes that close XML's elements do not count.
bool could_name_a_path(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool closes = text.substr(i).starts_with("/>") || (i > 0 && text[i - 1] == '<');
    if (text[i] == '\\' || (text[i] == '/' && !closes)) return true;
  }
  return text.find("&#") != std::string_view::npos;
}

void read_source(ByteSpan input, const PackOptions& options, const std::string& name = "rows.txt") {
  static const test::TempFolder folder;
  // The names in a source are looked up, and must not lead out of the folder.
  if (could_name_a_path(text_of(input))) return;
  folder.write("source/a.jpg", "");
  read_all_items(folder.write("source/" + name, input), options);
}

/// For the formats that have a file for each image.
void read_labels(ByteSpan input, const std::string& format, const std::string& name) {
  static const test::TempFolder folder;
  if (could_name_a_path(text_of(input))) return;
  folder.write(format + "/a.jpg", "");
  read_all_items(folder.write(fs::path(format) / name, input).parent_path(), {.format = format});
}

void run_list(ByteSpan input) {
  read_source(input, {.format = "list"});
  read_source(input, {.format = "list", .columns = {"x1", "y1", "x2", "y2", "label", "pose"}});
  read_source(input, {.format = "list", .columns = {"count", "x", "y", "w", "h"}, .gather = true});
}

void run_faces(ByteSpan input) {
  read_source(input, {.format = text_of(input).starts_with('#') ? "retinaface" : "wider"});
}

std::vector<Bytes> coco_seeds() {
  const auto with = [](const std::string& size, const std::string& annotation) {
    return R"({"images": [{"id": 1, "file_name": "a.jpg", )" + size +
           R"(}], "categories": [{"id": 2, "name": "b", "keypoints": ["left", "right"]}],
               "annotations": [{"image_id": 1, "category_id": 2, "bbox": [1, 2, 9, 8], )" +
           annotation + "}]}";
  };
  return as_seeds(
      {with(R"("width": 40, "height": 30)", R"("segmentation": [[1, 2, 9, 3, 5, 8.5]])"),
       with(R"("width": 3, "height": 4)",
            R"("segmentation": {"size": [4, 3], "counts": "543"}, "iscrowd": 1)"),
       with(R"("width": 8, "height": 6)", R"("segmentation": {"size": [6, 8], "counts": [8, 40]})"),
       with(R"("width": 80, "height": 60)", R"("keypoints": [3, 4, 2, 0, 0, 0], "caption": "c")")});
}

std::vector<Bytes> recordio_seeds() {
  std::vector<Bytes> seeds;
  for (const std::vector<float>& labels :
       {std::vector<float>{}, {3, 0}, {2, 5, 1, 0.1F, 0.1F, 0.5F, 0.5F}}) {
    Bytes& file = seeds.emplace_back();
    const auto count = static_cast<std::uint32_t>(labels.size());
    for (const std::uint32_t word : {0xCED7230AU, 32 + 4 * count, count, 0U, 7U, 0U, 0U, 0U})
      append(file, word);
    for (const float label : labels) append(file, label);
    append_bytes(file, bytes_of("GIF89a.."));
  }
  return seeds;
}

/// An edited plan may say anything about its table, but keeps to its folder.
void run_plan(ByteSpan input) {
  static const test::TempFolder folder;
  if (could_name_a_path(text_of(input)) || text_of(input).find("..") != std::string_view::npos)
    return;
  folder.write("a.jpg", "");
  const fs::path root = folder.write("rows.csv", "f,c,b\na.jpg,b,\"[1, 2, 3, 4]\"\n").parent_path();
  const SourcePlan plan = SourcePlan::from_json(text_of(input), root);
  const PackOptions options{.on_warning = [](const std::string& /*warning*/) {}};
  FileIndex files(root);
  PairedItems items(follow_plan({root, options, files}, plan));
  for (SourceItem item; items.next(item); item = {}) continue;
}

const SourcePlan& surveyed_plan() {
  static const test::TempFolder folder;
  static const SourcePlan plan =
      probe(folder.write("rows.jsonl", R"({"label": "a", "ids": [1, 2], "x": 0.5}
{"label": "b", "ids": [], "note": "c"}
{"label": "a", "ids": [3], "tags": ["d"]})"));
  return plan;
}

void run_survey(ByteSpan input) {
  SourcePlan plan = surveyed_plan();
  plan.survey = text_of(input);
  const PackOptions options{.shard = {1, 2}, .on_warning = [](const std::string& /*warning*/) {}};
  FileIndex files(plan.source.parent_path());
  ShardSelection items(follow_plan({plan.source, options, files}, plan));
  check_schema(items.schema());
  for (PackTask task; items.next(task); task = {}) continue;
}

/// The annotations of MOTChallenge, of DOTA and of JDE.
void run_tracks(ByteSpan input) {
  static const test::TempFolder folder;
  if (could_name_a_path(text_of(input))) return;
  for (const char* image :
       {"mot/a/img1/000001.jpg", "mot/a/img1/000002.jpg", "dota/images/a.jpg", "jde/images/a.jpg"})
    folder.write(image, "");
  folder.write("mot/a/gt/gt.txt", input);
  folder.write("dota/labelTxt/a.txt", input);
  folder.write("jde/labels_with_ids/a.txt", input);
  problem_in([&] { read_all_items(folder / "mot", {.format = "mot"}); });
  problem_in([&] { read_all_items(folder / "dota", {.format = "dota"}); });
  read_all_items(folder.write("jde/list.txt", "images/a.jpg\n"), {.format = "jde"});
}

/// It is Megatron's index, and llm.c's file.
void run_tokens(ByteSpan input) {
  static const test::TempFolder folder;
  folder.write("a.bin", std::string(64, '\1'));
  problem_in([&] { read_all_items(folder.write("a.idx", input), {.format = "megatron"}); });
  read_all_items(folder.write("b.bin", input), {.format = "llmc"});
}

std::vector<Bytes> token_seeds() {
  Bytes index;
  append_bytes(index, bytes_of(std::string_view("MMIDIDX\0\0", 9)));
  append(index, std::uint64_t{1});
  index.push_back(8);  // uint16
  for (const std::uint64_t count : {2, 3}) append(index, count);
  for (const std::uint32_t length : {12, 20}) append(index, length);
  for (const std::uint64_t place : {0, 24, 0, 1, 2}) append(index, place);
  Bytes shard;
  for (const std::uint32_t word : {20240520, 1, 4}) append(shard, word);
  shard.resize(1024 + 8);
  return {index, shard};
}

const Dataset& small_dataset() {
  static const Dataset dataset = Dataset::open(fs::path(STOKER_FIXTURES) / "v1/indexed.lmdb");
  return dataset;
}

const LoaderOptions kBlockLoader{.batch_size = 2, .order = {BlockOrder{}}, .workers = 0};

void run_checkpoint(ByteSpan input) {
  const Checkpoint checkpoint = Checkpoint::from_json(text_of(input));
  if (Checkpoint::from_json(checkpoint.to_json()) != checkpoint) std::abort();
  Loader loader(small_dataset(), {}, kBlockLoader);
  loader.restore(checkpoint);
  loader.next();
}

/// Whether no step can take long: those that are accepted are also run.
bool stays_small(const Pipeline& pipeline) {
  CommonSize size = Size{48, 48};
  for (const Step& step : pipeline.steps()) {
    const std::string_view name = impl_of(step).name();
    if (name == "views" || name == "pad_to_stride" || name == "mix" ||
        name.ends_with("short_side") || name == "scale_jitter" || name == "resize_to_fit" ||
        name == "maybe" || name == "one_of" || name == "random_scale" ||
        name == "resize_per_batch" || name == "tiles")
      return false;
    if (const auto* mosaic = step.as<steps::Mosaic>()) size = Size{mosaic->width, mosaic->height};
    if (const auto* zoom = step.as<steps::ZoomOut>(); zoom != nullptr && size) {
      size = Size{static_cast<int>(size->width * zoom->scale[1]),
                  static_cast<int>(size->height * zoom->scale[1])};
    } else if (const CommonSize next = impl_of(step).size(size)) {
      size = next;
    }
    if (!size || size->width > 200 || size->height > 200) return false;
  }
  return true;
}

void run_pipeline(ByteSpan input) {
  const Pipeline pipeline = Pipeline::from_json(text_of(input));
  if (Pipeline::from_json(pipeline.to_json()).to_json() != pipeline.to_json()) std::abort();
  if (stays_small(pipeline))
    Fetcher(small_dataset(), pipeline, {.keep_records = true})
        .fetch(std::vector<std::size_t>{0, 3}, input.size());
}

std::vector<Bytes> pipeline_seeds() {
  using namespace steps;
  std::vector<std::string> texts{
      R"({"preset": "decode", "steps": [{"step": "views", "views": [[{"step": "grayscale"}]]}]})"};
  for (const Pipeline& pipeline :
       {presets::imagenet_train_v2(16), presets::deit_train(16),
        Pipeline({Pad{.left = 3, .padding_mode = PaddingMode::Reflect},
                  Resize{9, 30, Interpolation::Lanczos}, ThreeAugment{}, TimmAugment{"v0r-mstd1"}},
                 {.exact = true}),
        Pipeline({Maybe{{OneOf{{{Grayscale{}}, {}}, {1, 2}}}}}), presets::detection_lsj(32),
        Pipeline({ZoomOut{{1, 2}}, IouCrop{}, Resize{20, 20}, PhotometricDistort{}}),
        Pipeline(
            {Mosaic{40, 40}, RandomAffine{{-9, 9}}, DropBoxes{}, FormatBoxes{}, FormatMasks{}}),
        presets::yolo_train(24), presets::pose_eval(16), presets::segmentation_train(16),
        Pipeline({Mosaic{40, 40}, RandomPerspective{20, 20, {-9, 9}, {}, {-3, 3}, {-0.01, 0.01}},
                  CopyPaste{}, MixUp{}, BalancedCrop{12, 12}, FormatMasks{}, FormatPadding{}}),
        Pipeline({BoxCrop{12, 16}, RandAugment{}, GaussianBlur{5}, RandomErasing{}}),
        Pipeline({Crop{-3, 4, 30, 30}, Letterbox{20, 30}, Pad{1, 2, 3, 4}, RandomCrop{9, 9, 2},
                  VerticalFlip{}, AngleColumn{"angle"}, ColorJitter{}})}) {
    texts.push_back(pipeline.to_json());
  }
  return as_seeds(texts);
}

}  // namespace

void read_all_items(const fs::path& source, PackOptions options) {
  options.on_warning = [](const std::string& /*warning*/) {};
  FileIndex files(source.parent_path());
  PairedItems items(probe_source({source, options, files}));
  const SourcePlan& plan = items.source().plan();
  const AnnotationRules rules{files, plan, items.source().classes().own.colors, "stored"};
  for (SourceItem item; items.next(item); item = {})
    item.guard([&] { finish(item, items.schema(), rules); });
}

std::vector<Target> text_targets() {
  return {
      {"list", run_list,
       [] {
         return as_seeds({"a.jpg 3\r\n\"b c.jpg\",cat\n",
                          "a.jpg 1 2 3.5 4 0 Left 5 6 7 8 1 Right\n# note\n",
                          std::string("\xFF\xFE"
                                      "a\0 \0"
                                      "1\0",
                                      8)});
       }},
      {"csv", [](ByteSpan input) { read_source(input, {.format = "table"}); },
       [] {
         return as_seeds({"file,label,note\na.jpg,cat,\"x,\"\"y\"\"\"\n",
                          "Title\n\n;image;xmin;ymin;xmax;ymax;class\n0;a;1,5;2;3;4;7\n",
                          "ids\tlabel\n[1, 2]\t0\n"});
       }},
      {"jsonl", [](ByteSpan input) { read_source(input, {.format = "table"}, "rows.jsonl"); },
       [] {
         return as_seeds(
             {R"({"image": "a.jpg", "label": "cat", "boxes": [[1, 2, 3, 4]]})",
              R"({"file_name": "a.jpg", "objects": {"bbox": [[1, 2, 3, 4]], "category": [1]}})",
              "{\"ids\": [[1, 2], [3, 4]], \"tags\": [\"a\"]}\n{\"ids\": [], \"x\": 0.5}\n"});
       }},
      {"coco", [](ByteSpan input) { read_source(input, {.format = "coco"}, "rows.json"); },
       coco_seeds},
      {"labelme", [](ByteSpan input) { read_source(input, {.format = "labelme"}, "a.json"); },
       [] {
         return as_seeds({R"({"imagePath": "a.jpg", "imageWidth": 40, "imageHeight": 30, "shapes": [
           {"label": "b", "shape_type": "circle", "points": [[9, 9], [12, 13]]},
           {"label": "c", "shape_type": "rectangle", "points": [[1, 2], [3, 4]]},
           {"label": "b", "points": [[1, 2], [9, 3], [5, 8.5]]}]})"});
       }},
      {"cvat", [](ByteSpan input) { read_source(input, {.format = "cvat"}, "a.xml"); },
       [] {
         return as_seeds({R"(<annotations><image name="a.jpg" width="40" height="30">
           <box label="b" xtl="1" ytl="2" xbr="9" ybr="8" rotation="30"/>
           <ellipse label="c" cx="9" cy="9" rx="3" ry="2"/>
           <polygon label="b" points="1,2;9,3;5,8.5"/></image></annotations>)"});
       }},
      {"darknet", [](ByteSpan input) { read_source(input, {.format = "yolo"}, "a.data"); },
       [] { return as_seeds({"classes = 1\ntrain = a.data\nnames = a.data\n"}); }},
      {"yolo", [](ByteSpan input) { read_labels(input, "yolo", "a.txt"); },
       [] { return as_seeds({"0 0.5 0.5 0.2 0.2\n", "1 0.1 0.1 0.9 0.2 0.5 0.8\n"}); }},
      {"voc", [](ByteSpan input) { read_labels(input, "voc", "a.xml"); },
       [] {
         return as_seeds({R"(<annotation><size><width>40</width><height>30</height></size><object>
           <name>b</name><difficult>1</difficult><bndbox><xmin>1</xmin><ymin>2</ymin>
           <xmax>9.5</xmax><ymax>8</ymax></bndbox></object></annotation>)"});
       }},
      {"faces", run_faces,
       [] {
         return as_seeds({"a.jpg\n1\n1 2 3 4 0 0 0 0 0 0\na.jpg\n0\n0 0 0 0 0 0 0 0 0 0\n",
                          "# a.jpg\n1 2 3 4 1 1 0 2 2 0 3 3 1 4 4 0 -1 -1 -1 0.5\n1 2 3 4\n"});
       }},
      {"probe", [](ByteSpan input) { read_source(input, {}); },
       [] {
         return as_seeds(
             {"0\t3.0\ta.jpg\n1\t4.0\ta.jpg\n", "id,labels\na,0 2\n",
              "a.jpg#0\tOne cat sits on a mat\n", R"({"a.jpg": {"caption": "b"}})",
              "// note\n[{\"image\": \"a.jpg\", \"labels\": [\"b\", \"c\"]}]",
              R"(<annotations><image name="a.jpg" width="40" height="30"><mask label="b" rle="1, 2, 3" left="1" top="2" width="3" height="2"/></image></annotations>)"});
       }},
      {"plan", run_plan,
       [] {
         return as_seeds(
             {R"({"stoker_plan": 1, "format": "table", "files": ["rows.csv"], "text": {"syntax": "csv", "separator": ","},
           "images": {"match": "tail", "folder": "."}, "box_format": "xywh", "classes": ["b"], "gather": true,
           "columns": [{"name": "f", "role": "image"}, {"name": "c", "role": "box_labels"}, {"name": "b", "role": "boxes"}]})"});
       }},
      {"survey", run_survey, [] { return as_seeds({surveyed_plan().survey}); }},
      {"tracks", run_tracks,
       [] {
         return as_seeds({"1,1,2,3,9,8,1,1,0.5\n2,1,3,3,9,8,0,7,1\n",
                          "gsd:0.1\n1 1 9 2 8 9 0 8 ship 0\n", "0 3 0.5 0.5 0.2 0.2\n"});
       }},
      {"tokens", run_tokens, token_seeds},
      {"idx", [](ByteSpan input) { read_source(input, {.format = "idx"}, "images"); },
       [] { return as_seeds({std::string("\0\0\x08\x03\0\0\0\1\0\0\0\2\0\0\0\2wxyz", 20)}); }},
      {"cifar", [](ByteSpan input) { read_source(input, {.format = "cifar100"}, "train.bin"); },
       [] { return as_seeds({std::string(3074, '\1')}); }},
      {"recordio", [](ByteSpan input) { read_source(input, {.format = "recordio"}, "a.rec"); },
       recordio_seeds},
      {"checkpoint", run_checkpoint,
       [] { return as_seeds({Loader(small_dataset(), {}, kBlockLoader).checkpoint().to_json()}); }},
      {"pipeline", run_pipeline, pipeline_seeds},
  };
}

}  // namespace stoker::fuzz
