// The JSON description of a pipeline.

#include "augment/pipeline_json.h"

#include <algorithm>

#include "augment/presets.h"
#include "augment/step.h"
#include "base/json.h"

namespace stoker {
namespace {

constexpr std::array<std::string_view, 3> kColors{"rgb", "bgr", "gray"};

std::vector<Step> read_steps(const Json& list, const CustomOfNumber& custom_of);
Json write_steps(const std::vector<Step>& list, const NumberOfCustom& number_of);

/// Each overload returns whether the JSON has the right form, which `kind` then words.
struct ReadParameter {
  const Json& json;
  std::string& kind;
  const CustomOfNumber& custom_of;

  bool is(bool fits, const std::string& words) const {
    kind = words;
    return fits;
  }
  template <class T>
  bool take(T* value, bool fits, const std::string& words) const {
    if (is(fits, words)) json.get_to(*value);
    return fits;
  }
  bool operator()(bool* value) const { return take(value, json.is_boolean(), "true or false"); }
  bool operator()(int* value) const {
    return take(value, json.is_number_integer() && std::abs(json.get<double>()) < 1e9,
                "an integer");
  }
  template <class T>
  bool operator()(std::optional<T>* value) const {
    value->reset();
    return json.is_null() || (*this)(&value->emplace());
  }
  bool operator()(double* value) const { return take(value, json.is_number(), "a number"); }
  bool operator()(float* value) const {
    return take(value, json.is_number() && std::abs(json.get<double>()) < 1e38, "a number");
  }
  bool operator()(std::string* value) const {
    if (!json.is_number()) return take(value, json.is_string(), "a string");
    *value = json.dump();
    return true;
  }
  bool operator()(const Choice& choice) const {
    const auto found =
        std::ranges::find(choice.names, json.is_string() ? json.get<std::string>() : "");
    *choice.value = static_cast<std::uint8_t>(found - choice.names.begin());
    return is(found != choice.names.end(), "one of " + join(choice.names));
  }
  bool operator()(std::vector<Step>* value) const {
    // One step may stand for a list of one.
    *value = read_steps(json.is_object() ? Json::array({json}) : json, custom_of);
    return true;
  }
  template <class T>
  bool operator()(std::vector<T>* values) const {
    if (!is(json.is_array(), "a list")) return false;
    values->assign(json.size(), T{});
    return each(*values);
  }
  template <class T, std::size_t N>
  bool operator()(std::array<T, N>* values) const {
    return is(json.is_array() && json.size() == N, cat("a list of ", N, " numbers")) &&
           each(*values);
  }
  bool each(auto& values) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (!ReadParameter{json[i], kind, custom_of}(&values[i]))
        return is(false, "a list, with each entry " + kind);
    }
    return true;
  }
};

struct WriteParameter {
  const NumberOfCustom& number_of;

  Json operator()(const auto* value) const { return *value; }
  template <class T>
  Json operator()(std::optional<T>* value) const {
    return *value ? Json(**value) : Json();
  }
  Json operator()(const Choice& choice) const { return choice.names[*choice.value]; }
  Json operator()(std::vector<Step>* list) const { return write_steps(*list, number_of); }
  Json operator()(std::vector<std::vector<Step>>* views) const {
    Json list = Json::array();
    for (const auto& view : *views) list.push_back(write_steps(view, number_of));
    return list;
  }
};

/// `others` are keys that the caller reads.
void read_parameters(const Json& object, const Parameters& parameters, std::string_view owner,
                     std::vector<std::string_view> others, const CustomOfNumber& custom_of) {
  for (const Parameter& parameter : parameters) {
    others.emplace_back(parameter.name);
    std::string kind;
    if (object.contains(parameter.name) &&
        !std::visit(ReadParameter{object[parameter.name], kind, custom_of}, parameter.value)) {
      throw UsageError(cat(owner, ": '", parameter.name, "' must be ", kind));
    }
  }
  for (const auto& item : object.items()) {
    if (std::ranges::count(others, item.key()) == 0) {
      throw UsageError(cat(owner, " has no '", item.key(), "'; it has ", join(others)));
    }
  }
}

std::vector<Step> read_steps(const Json& list, const CustomOfNumber& custom_of) {
  require(list.is_array(), "the steps must be a list");
  std::vector<Step> all;
  for (const Json& object : list) {
    require(object.contains("step") && object["step"].is_string(),
            R"(each step must be an object such as {"step": "horizontal_flip"})");
    const auto name = object["step"].get<std::string>();
    if (name == steps::Custom::kName && custom_of && object.contains("number")) {
      require(object["number"].is_number_unsigned(), "a custom step has no JSON form");
      all.emplace_back(custom_of(object["number"].get<std::uint64_t>()));
      continue;
    }
    all.push_back(make_step(name, [&](const Parameters& own) {
      read_parameters(object, own, name, {"step"}, custom_of);
    }));
  }
  return all;
}

Json write_steps(const std::vector<Step>& list, const NumberOfCustom& number_of) {
  Json all = Json::array();
  for (const Step& step : list) {
    Json object{{"step", impl_of(step).name()}};
    const auto* custom = step.as<steps::Custom>();
    if (custom != nullptr && number_of) {
      object["number"] = number_of(*custom);
    } else {
      impl_of(step).describe([&](const Parameters& own) {
        for (const Parameter& parameter : own)
          object[parameter.name] = std::visit(WriteParameter{number_of}, parameter.value);
      });
    }
    all.push_back(object);
  }
  return all;
}

/// `changes` has the parameters to change for each name of a step.
std::vector<Step> changed_steps(std::vector<Step> list, const Json& changes,
                                const CustomOfNumber& custom_of) {
  constexpr const char* kForm = R"('changes' must be like {"mosaic": {"until_epoch": 90}})";
  require(changes.is_object(), kForm);
  for (const auto& item : changes.items()) {
    require(item.value().is_object() && !item.value().contains("step"), kForm);
    list = replace_each(list, item.key(), [&](const Step& step) {
      Json described = write_steps({step}, {});
      described[0].update(item.value());
      return read_steps(described, custom_of).front();
    });
  }
  return list;
}

Pipeline read_root(const Json& root, const CustomOfNumber& custom_of) {
  if (root.is_array()) return Pipeline(read_steps(root, custom_of));
  require(root.is_object(), "a pipeline must be a list of steps, or an object");

  DecodeOptions decode;
  std::string preset;
  int size = 0;
  std::optional<int> channels;
  read_parameters(root,
                  {{"preset", &preset},
                   {"size", &size},
                   {"color", Choice(decode.color, kColors)},
                   {"apply_exif", &decode.apply_exif},
                   {"exact", &decode.exact},
                   {"channels", &channels}},
                  "a pipeline", {"samples", "steps", "changes"}, custom_of);
  if (const Json samples = root.value("samples", Json()); !samples.is_null()) {
    require(samples.is_string(), "a pipeline: 'samples' must be the name of a type, or null");
    decode.samples = parse_dtype(samples.get<std::string>());
  }
  decode.channels = channels.value_or(0);
  require(root.contains("steps") || !preset.empty(), "a pipeline needs 'steps' or a 'preset'");
  require(!root.contains("size") || !preset.empty(),
          "only a preset takes a 'size'; give steps their own width and height");
  require(!root.contains("changes") || !preset.empty(),
          "only a preset takes 'changes'; give steps their own parameters");
  std::vector<Step> listed = read_steps(root.value("steps", Json::array()), custom_of);
  if (preset.empty()) return Pipeline(std::move(listed), decode);
  const std::optional<Pipeline> found =
      find_preset(preset, root.contains("size") ? std::optional(size) : std::nullopt);
  if (!found)
    throw UsageError(
        cat("'", preset, "' is not a preset; the presets are ", join(presets::names())));
  std::vector<Step> all =
      changed_steps(found->steps(), root.value("changes", Json::object()), custom_of);
  for (const Step& step : listed) add_step(step, all);
  return Pipeline(std::move(all), decode);
}

}  // namespace

Pipeline read_pipeline(std::string_view json, const CustomOfNumber& custom_of) {
  return read_root(parse_small_json<UsageError>(json, "the pipeline"), custom_of);
}

std::string write_pipeline(const Pipeline& pipeline, const NumberOfCustom& number_of) {
  const DecodeOptions& decode = pipeline.decode();
  return dump_json(Json{{"color", kColors.at(static_cast<std::size_t>(decode.color))},
                        {"apply_exif", decode.apply_exif},
                        {"exact", decode.exact},
                        {"samples", decode.samples ? Json(name_of(*decode.samples)) : Json()},
                        {"channels", decode.channels != 0 ? Json(decode.channels) : Json()},
                        {"steps", write_steps(pipeline.steps(), number_of)}});
}

Pipeline Pipeline::from_json(std::string_view json) { return read_pipeline(json, {}); }

std::string Pipeline::to_json() const { return write_pipeline(*this, {}); }

}  // namespace stoker
