#include "service/allowance.h"

#include <gtest/gtest.h>

namespace cloche::service {
namespace {

using enum Allowance::Verdict;

std::uint64_t take_all(Allowance& allowance) {
  while (allowance.take(1) == kGranted) {
  }
  return allowance.used();
}

TEST(Allowance, TenantsWithNoQuotaLeaveRoomForTheNext) {
  Allowance whole(64);
  Allowance first = whole.part({});
  Allowance second = whole.part({});
  Allowance third = whole.part({});
  EXPECT_EQ(take_all(first), 32U);
  EXPECT_EQ(first.take(1), kOverShare);
  EXPECT_EQ(take_all(second), 16U);
  EXPECT_EQ(take_all(third), 8U);
  EXPECT_EQ(take_all(whole), 8U);
  EXPECT_EQ(whole.take(1), kOverCap);
}

TEST(Allowance, AQuotaHoldsUnderOverAndAfterwards) {
  const Allowance whole(10);
  Allowance part = whole.part(8);
  EXPECT_EQ(part.take(8), kGranted);
  EXPECT_EQ(part.take(1), kOverQuota);
  EXPECT_EQ(part.take(UINT64_MAX), kOverQuota);
  part.give_back(3);
  EXPECT_EQ(part.take(8, /*freed=*/5), kGranted);
  EXPECT_EQ(whole.used_by_all(), 13U);
}

TEST(Allowance, WhatATenantHadIsFreeOnceItHasGone) {
  const Allowance whole(10);
  whole.part({}).force(20);
  EXPECT_EQ(whole.used_by_all(), 0U);
}

}  // namespace
}  // namespace cloche::service
