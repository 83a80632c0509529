#include "storage/spool.h"

#include <unistd.h>

#include "base/bytes.h"

namespace stoker {

void Spool::add(ByteSpan bytes) {
  if (fd_.get() < 0) {
    std::string name = (folder_ / ".stoker-XXXXXX").string();
    fd_ = Descriptor(::mkstemp(name.data()));
    check(fd_.get() >= 0);
    out_.open(name, std::ios::binary);
    ::unlink(name.c_str());
  }
  check(out_.write(text_of(bytes).data(), std::ssize(bytes)).good());
  size_ += bytes.size();
}

std::shared_ptr<const File> Spool::file() {
  if (fd_.get() < 0) return nullptr;
  check(out_.flush().good());
  return std::make_shared<const File>(cat("/proc/self/fd/", fd_.get()));
}

void Spool::check(bool holds) const {
  if (holds) return;
  throw Error(cat(folder_.string(), ": cannot ", purpose_, " there (", system_message(errno), "); ",
                  remedy_));
}

}  // namespace stoker
