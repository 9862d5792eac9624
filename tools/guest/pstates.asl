/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gives a QEMU guest's two CPUs real ACPI P-states, and the board an ACPI power meter.
 * The kernel's own acpi-cpufreq and acpi_power_meter drivers bind to them.
 * The control registers are two ISA DMA page registers, which read back what was written. */
DefinitionBlock ("", "SSDT", 2, "GUEST", "PSTATES", 1)
{
    External (\_SB.CPUS.C000, ProcessorObj)
    External (\_SB.CPUS.C001, ProcessorObj)

    Name (\PSTB, Package () {
        /*          MHz   mW     latency  control, status */
        Package () { 3000, 60000, 10, 10, 0, 0 },
        Package () { 2400, 40000, 10, 10, 1, 1 },
        Package () { 1800, 26000, 10, 10, 2, 2 },
        Package () { 1200, 16000, 10, 10, 3, 3 },
    })
    Scope (\_SB.CPUS.C000)
    {
        Name (_PCT, Package () {
            ResourceTemplate () { Register (SystemIO, 8, 0, 0x81) },
            ResourceTemplate () { Register (SystemIO, 8, 0, 0x81) } })
        Method (_PSS) { Return (\PSTB) }
        Name (_PPC, 0)
    }
    Scope (\_SB.CPUS.C001)
    {
        Name (_PCT, Package () {
            ResourceTemplate () { Register (SystemIO, 8, 0, 0x82) },
            ResourceTemplate () { Register (SystemIO, 8, 0, 0x82) } })
        Method (_PSS) { Return (\PSTB) }
        Name (_PPC, 0)
    }
    Device (\_SB.PMI0)
    {
        Name (_HID, "ACPI000D")
        OperationRegion (PCTL, SystemIO, 0x81, 2)
        Field (PCTL, ByteAcc, NoLock, Preserve) { PST0, 8, PST1, 8 }
        Method (_PMC) {
            Return (Package () { 1, 0, 0, 100000, 100, 100, 1000, 0xFFFFFFFF, 0, 0, 0, "guest", "0", "guest" })
        }
        /* 40 W for the board plus each CPU's power at the P-state last written. */
        Method (_PMM) {
            Return (40000 + DerefOf (DerefOf (\PSTB [PST0 & 3]) [1])
                          + DerefOf (DerefOf (\PSTB [PST1 & 3]) [1]))
        }
        Method (_GAI) { Return (100) }
        Method (_PAI, 1) { Return (0) }
        Method (_PMD) { Return (Package () { \_SB }) }
    }
}
