#include "tiers/machine/sparse_file.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "base/fd.h"

namespace cloche {
namespace {

Fd empty_file() { return Fd(::memfd_create("test", MFD_CLOEXEC)); }

std::string content_of(const Fd& file) {
  ::lseek(file.get(), 0, SEEK_SET);
  return *read_all(file.get(), 1 << 30, "the file");
}

class SparseFile : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(::ftruncate(original_.get(), (9 << 20) + 5), 0);
    for (const off_t offset : {0, 5 << 20, 9 << 20}) {
      ASSERT_EQ(::pwrite(original_.get(), "data", 4, offset), 4);
    }
    ASSERT_TRUE(pack_sparse_file(original_.get(), packed_));
  }

  Expected<void> unpack(std::string_view bytes, std::uint64_t budget) {
    ByteReader reader(bytes);
    copy_ = empty_file();
    return unpack_sparse_file(reader, copy_.get(), budget);
  }

  Fd original_ = empty_file();
  Fd copy_;
  std::string packed_;
};

TEST_F(SparseFile, ComesBackWholeAndItsHolesCostNothing) {
  ASSERT_TRUE(unpack(packed_, 1 << 20));
  EXPECT_TRUE(content_of(copy_) == content_of(original_));
  EXPECT_LT(packed_.size(), 500U);
}

TEST_F(SparseFile, IsRefusedBeyondItsBudget) {
  EXPECT_EQ(unpack(packed_, 300 << 10).error().system_code, EFBIG);
}

TEST_F(SparseFile, IsRefusedWhereverItIsCut) {
  for (std::size_t size = 0; size < packed_.size(); ++size) {
    EXPECT_FALSE(unpack(packed_.substr(0, size), 1 << 20)) << size;
  }
}

}  // namespace
}  // namespace cloche
