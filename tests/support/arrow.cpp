#include "support/arrow.h"

#include <deque>
#include <memory>
#include <utility>

namespace stoker::test {
namespace {

/// Holds all that the schema and the batch point to. They and the stream each share it.
struct ArrowTable {
  ArrowColumn columns;
  std::string metadata{};
  bool is_read = false;
  std::deque<ArrowSchema> schemas{};
  std::deque<ArrowArray> arrays{};
  std::deque<std::vector<ArrowSchema*>> schema_lists{};
  std::deque<std::vector<ArrowArray*>> array_lists{};
  std::deque<std::vector<const void*>> buffer_lists{};

  ArrowSchema* schema_of(const ArrowColumn& column) {
    std::vector<ArrowSchema*>& children = schema_lists.emplace_back();
    for (const ArrowColumn& child : column.children) children.push_back(schema_of(child));
    ArrowSchema& schema = schemas.emplace_back();
    schema.format = column.format.c_str();
    schema.name = column.name.c_str();
    schema.n_children = column.has_dictionary ? 0 : std::ssize(children);
    schema.children = children.data();
    if (column.has_dictionary) schema.dictionary = children[0];
    return &schema;
  }

  ArrowArray* array_of(const ArrowColumn& column) {
    std::vector<ArrowArray*>& children = array_lists.emplace_back();
    for (const ArrowColumn& child : column.children) children.push_back(array_of(child));
    std::vector<const void*>& buffers = buffer_lists.emplace_back();
    for (const Bytes& one : column.buffers) buffers.push_back(one.empty() ? nullptr : one.data());
    ArrowArray& array = arrays.emplace_back();
    array.length = column.length;
    array.null_count = -1;
    array.n_buffers = std::ssize(buffers);
    array.buffers = buffers.data();
    array.n_children = column.has_dictionary ? 0 : std::ssize(children);
    array.children = children.data();
    if (column.has_dictionary) array.dictionary = children[0];
    return &array;
  }
};

using SharedTable = std::shared_ptr<ArrowTable>;

template <class Exported>
void give_share(const SharedTable& table, Exported& out) {
  out.private_data = new SharedTable(table);
  out.release = [](Exported* self) {
    delete static_cast<SharedTable*>(self->private_data);
    self->release = nullptr;
  };
}

const SharedTable& table_in(const ArrowArrayStream* stream) {
  return *static_cast<const SharedTable*>(stream->private_data);
}

template <class T>
Bytes buffer_with(const std::vector<T>& values) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

std::string length_as_bytes(std::size_t length) {
  const Bytes bytes = buffer_with(std::vector{static_cast<std::int32_t>(length)});
  return {bytes.begin(), bytes.end()};
}

}  // namespace

ArrowColumn arrow_integers(const std::string& name, const std::vector<std::int64_t>& values) {
  return {name, "l", std::ssize(values), {{}, buffer_with(values)}};
}

ArrowColumn arrow_binary(const std::string& name, const std::vector<Bytes>& values) {
  std::vector<std::int32_t> offsets{0};
  Bytes all;
  for (const Bytes& value : values) {
    all.insert(all.end(), value.begin(), value.end());
    offsets.push_back(static_cast<std::int32_t>(all.size()));
  }
  return {name, "z", std::ssize(values), {{}, buffer_with(offsets), all}};
}

ArrowArrayStream arrow_stream(ArrowColumn table, const std::string& features) {
  const auto shared = std::make_shared<ArrowTable>(ArrowTable{std::move(table)});
  const std::string key = "huggingface";
  shared->metadata = length_as_bytes(1) + length_as_bytes(key.size()) + key +
                     length_as_bytes(features.size()) + features;
  ArrowArrayStream stream{};
  stream.get_schema = [](ArrowArrayStream* self, ArrowSchema* out) {
    const SharedTable& own = table_in(self);
    *out = *own->schema_of(own->columns);
    out->metadata = own->metadata.data();
    give_share(own, *out);
    return 0;
  };
  stream.get_next = [](ArrowArrayStream* self, ArrowArray* out) {
    const SharedTable& own = table_in(self);
    *out = {};
    if (std::exchange(own->is_read, true)) return 0;
    *out = *own->array_of(own->columns);
    give_share(own, *out);
    return 0;
  };
  stream.get_last_error = [](ArrowArrayStream* /*self*/) -> const char* { return nullptr; };
  give_share(shared, stream);
  return stream;
}

}  // namespace stoker::test
