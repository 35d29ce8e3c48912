#pragma once

#include <array>

namespace cloche {

/// Where distributions keep the authorities that they trust. The proxy's wall shows each.
inline constexpr std::array kAuthorityBundles{
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Gentoo, NixOS
    "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL, Amazon Linux
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem"};

}  // namespace cloche
