#include "headgate/config/units.hpp"

#include <gtest/gtest.h>

#include "headgate/base/error.hpp"
#include "headgate/config/names.hpp"

namespace headgate::config {
namespace {

using Spellings = std::initializer_list<std::pair<const char*, const char*>>;

TEST(Units, RatesAreReadAsPeopleWriteThem) {
  for (const auto& [text, rate] : Spellings{{"100r/s", "100/s"},
                                            {"10/m", "10/min"},
                                            {"10 per minute", "10/min"},
                                            {"5/15 minutes", "5/15min"},
                                            {"1 / Day", "1/day"},
                                            {"1/31d", "1/31d"},
                                            {"1/month", "1/month"},
                                            {"1k requests per Month", "1000/month"},
                                            {"5/1mo", "5/month"},
                                            {"1,000 requests per hour", "1000/h"},
                                            {"100_000_000/s", "100000000/s"},
                                            {"10k/s", "10000/s"},
                                            {"50 rps", "50/s"},
                                            {"0.5/s", "1/2s"},
                                            {"1e6/d", "1000000/day"},
                                            {"3/1h30m", "3/90min"},
                                            {"2/100ms", "2/100ms"}}) {
    EXPECT_EQ(to_string(parse_rate(text)), rate) << text;
  }
}

TEST(Units, ByteRatesTellBitsFromBytes) {
  for (const auto& [text, rate] : Spellings{{"10MB/s", "10000000/s"},
                                            {"1.5 KiB/s", "1536/s"},
                                            {"400Gbit/s", "50000000000/s"},
                                            {"8Mbps", "1000000/s"},
                                            {"8MBps", "8000000/s"},
                                            {"8Mb/s", "1000000/s"},
                                            {"9000/min", "9000/min"}}) {
    EXPECT_EQ(to_string(parse_rate(text, Count::bytes)), rate) << text;
  }
}

TEST(Units, UnclearOrImpossibleRatesAreRefused) {
  for (const char* text :
       {"100", "", "/s", "0/s", "-1/s", "1/0s", "1/0", "1/32d", "0.5/month", "100000001/s", "1,5/s",
        "10/2months", "10MB/s", "5/15", "1e99/s", "99999999999999999999/s", "1/s x"}) {
    EXPECT_THROW(parse_rate(text), base::BadInput) << text;
  }
}

TEST(Units, DurationsAndSizesNeedNoRounding) {
  for (const auto& [text, duration] :
       Spellings{{"0", "0s"}, {"0.1s", "100ms"}, {"1.5 H", "90min"}, {"2 weeks", "14d"}}) {
    EXPECT_EQ(format_duration(parse_duration(text)), duration) << text;
  }
  EXPECT_THROW(parse_duration("10"), base::BadInput);
  EXPECT_EQ(parse_size("32KiB"), 32768U);
  EXPECT_EQ(parse_size("32k"), 32768U);
  EXPECT_EQ(parse_size("32 kB"), 32000U);
}

}  // namespace
}  // namespace headgate::config
