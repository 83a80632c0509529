#include "support/files.h"

#include <cstdlib>
#include <fstream>

#include "base/bytes.h"
#include "base/file.h"
#include "support/images.h"

namespace stoker::test {

TempFolder::TempFolder() {
  std::string name = fs::temp_directory_path() / "stoker-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw Error("cannot make " + name);
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempFolder::write(const fs::path& name, ByteSpan bytes) const {
  return write(name, text_of(bytes));
}

fs::path TempFolder::write(const fs::path& name, std::string_view text) const {
  fs::create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << text;
  return path_ / name;
}

fs::path real_data(const std::string& name) {
  const char* root = std::getenv("STOKER_TEST_DATA");
  return root == nullptr || *root == '\0' ? fs::path() : fs::path(root) / name;
}

void damage(const fs::path& file, std::string_view text, std::size_t offset) {
  const Bytes bytes = read_file(file);
  const std::size_t found = text_of(bytes).find(text);
  ASSERT_NE(found, std::string_view::npos);
  std::fstream out(file, std::ios::in | std::ios::out | std::ios::binary);
  out.seekp(static_cast<std::streamoff>(found + offset));
  out.put(static_cast<char>(~bytes.at(found + offset)));
}

Dataset make_dataset(const fs::path& path, std::size_t count, const WriterOptions& options) {
  Writer writer(path, {{Field::image(), Field::label()}}, options);
  for (std::size_t i = 0; i < count; ++i) {
    const int extra = static_cast<int>(i % 7);
    writer.add({"image-" + std::to_string(i) + ".jpg",
                {{"image", encode_jpeg(draw_scene(48 + 5 * extra, 70 - 3 * extra, 3, i))},
                 {"label", Array::scalar(static_cast<std::int64_t>(i % 10))}}});
  }
  writer.commit();
  return Dataset::open(path);
}

}  // namespace stoker::test
