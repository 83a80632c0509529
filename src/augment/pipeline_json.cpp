// The JSON description of a pipeline.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "augment/step.h"

namespace stoker {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, 3> kColors{"rgb", "bgr", "gray"};
constexpr int kMaxDepth = 16;

/// Takes values out of an object, so that what is left can be refused.
class ReadParameters final : public Parameters {
 public:
  explicit ReadParameters(const Json& object) : object_(object) {}

  void visit(const char* name, int& value) override {
    const Json* json = take(name);
    if (json == nullptr) return;
    expect(json->is_number_integer() && std::abs(json->get<double>()) < 1e9, name, "an integer");
    value = json->get<int>();
  }
  void visit(const char* name, double& value) override {
    const Json* json = take(name);
    if (json == nullptr) return;
    expect(json->is_number(), name, "a number");
    value = json->get<double>();
  }
  void visit(const char* name, std::array<double, 2>& value) override {
    const Json* json = take(name);
    if (json == nullptr) return;
    expect(is_numbers(*json) && json->size() == 2, name, "a list of two numbers");
    json->get_to(value);
  }
  void visit(const char* name, std::vector<float>& value) override {
    const Json* json = take(name);
    if (json == nullptr) return;
    expect(is_numbers(*json), name, "a list of numbers");
    json->get_to(value);
  }

  /// Null if it is absent.
  const Json* take(const char* name) {
    known_.emplace_back(name);
    return object_.contains(name) ? &object_.at(name) : nullptr;
  }
  void refuse_the_rest(std::string_view owner) const {
    for (const auto& item : object_.items()) {
      if (std::ranges::count(known_, item.key()) == 0) {
        throw UsageError(cat(owner, " has no '", item.key(), "'; it has ", join(known_)));
      }
    }
  }
  static void expect(bool holds, const char* name, const char* kind) {
    if (!holds) throw UsageError(cat("'", name, "' must be ", kind));
  }

 private:
  static bool is_numbers(const Json& json) {
    return json.is_array() &&
           std::all_of(json.begin(), json.end(), [](const Json& x) { return x.is_number(); });
  }

  const Json& object_;
  std::vector<std::string> known_;
};

class WriteParameters final : public Parameters {
 public:
  explicit WriteParameters(Json& object) : object_(object) {}
  void visit(const char* name, int& value) override { object_[name] = value; }
  void visit(const char* name, double& value) override { object_[name] = value; }
  void visit(const char* name, std::array<double, 2>& value) override { object_[name] = value; }
  void visit(const char* name, std::vector<float>& value) override { object_[name] = value; }

 private:
  Json& object_;
};

std::vector<Step> read_steps(const Json* list) {
  ReadParameters::expect(list != nullptr && list->is_array(), "steps", "a list");
  std::vector<Step> steps;
  for (const Json& object : *list) {
    ReadParameters parameters(object);
    const Json* name = parameters.take("step");
    if (name == nullptr || !name->is_string()) {
      throw UsageError(R"(each step must be an object such as {"step": "horizontal_flip"})");
    }
    steps.push_back(make_step(name->get<std::string>(), parameters));
    parameters.refuse_the_rest(name->get<std::string>());
  }
  return steps;
}

Json parse(std::string_view text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      require(depth <= kMaxDepth, "the JSON is nested too deeply to be a pipeline");
      return true;
    });
  } catch (const Json::exception& error) {
    throw UsageError(cat("the pipeline is not valid JSON: ", error.what()));
  }
}

}  // namespace

Pipeline Pipeline::from_json(std::string_view json) {
  const Json root = parse(json);
  if (root.is_array()) return Pipeline(read_steps(&root));

  ReadParameters parameters(root);
  DecodeOptions decode;
  if (const Json* color = parameters.take("color")) {
    const auto* found =
        std::ranges::find(kColors, color->is_string() ? color->get<std::string>() : "");
    ReadParameters::expect(found != kColors.end(), "color", "rgb, bgr or gray");
    decode.color = static_cast<Color>(found - kColors.begin());
  }
  if (const Json* exif = parameters.take("apply_exif")) {
    ReadParameters::expect(exif->is_boolean(), "apply_exif", "true or false");
    decode.apply_exif = exif->get<bool>();
  }
  auto steps = read_steps(parameters.take("steps"));
  parameters.refuse_the_rest("a pipeline");
  return Pipeline(std::move(steps), decode);
}

std::string Pipeline::to_json() const {
  Json root{{"color", kColors.at(static_cast<std::size_t>(decode_.color))},
            {"apply_exif", decode_.apply_exif},
            {"steps", Json::array()}};
  for (const Step& step : steps_) {
    Json object{{"step", step.impl().name()}};
    WriteParameters parameters(object);
    step.impl().describe(parameters);
    root["steps"].push_back(object);
  }
  return root.dump();
}

}  // namespace stoker
