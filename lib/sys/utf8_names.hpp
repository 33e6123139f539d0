// While one exists, this thread reads names as UTF-8. In the C locale libarchive loses such names,
// and fnmatch takes each byte for a letter.
#pragma once

#include <clocale>

namespace stagehand {

class Utf8Names {
 public:
  Utf8Names() {
    static locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    previous_ = uselocale(utf8);  // with no such locale, this changes nothing
  }
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;
  ~Utf8Names() { uselocale(previous_); }

 private:
  locale_t previous_;
};

}  // namespace stagehand
