/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gives a QEMU guest's two CPUs real ACPI P-states, and the board an ACPI power meter.
 * The kernel's own acpi-cpufreq and acpi_power_meter drivers bind to them.
 * The control registers are two ISA DMA page registers, which read back what was written.
 *
 * A test changes the board with orders: see ORDR below, and tests/system/firmware.bash.
 * The kernel reads _PSS only once, so one variant is fixed at boot, by --firmware:
 *   turbo  the table begins with Intel's turbo entry, 1 MHz above the base frequency */
DefinitionBlock ("", "SSDT", 2, "GUEST", "PSTATES", 1)
{
    External (\_SB.CPUS.C000, ProcessorObj)
    External (\_SB.CPUS.C001, ProcessorObj)

    Name (\PSTB, Package () {
        /*          MHz   mW     latency  control, status */
#ifdef TURBO
        Package () { 3001, 90000, 10, 10, 4, 4 },
#endif
        Package () { 3000, 60000, 10, 10, 0, 0 },
        Package () { 2400, 40000, 10, 10, 1, 1 },
        Package () { 1800, 26000, 10, 10, 2, 2 },
        Package () { 1200, 16000, 10, 10, 3, 3 },
    })
    OperationRegion (\PCTL, SystemIO, 0x81, 2)
    Field (\PCTL, ByteAcc, NoLock, Preserve) { PST0, 8, PST1, 8 }

    /* What orders set. */
    Name (\PPC0, 0)         /* the fastest entry that each CPU may use */
    Name (\PPC1, 0)
    Name (\DEAD, 0)         /* _PMM fails */
    Name (\SPAN, 0)         /* ms between new readings */
    Name (\MEAN, 0)         /* each is the mean over SPAN, and _GAI admits it */
    Name (\GAIN, 100)       /* percent of the truth */
    Name (\FIXD, Ones)      /* mW, whatever the truth */
    Name (\REST, 40000)     /* mW of the board without its CPUs */
    Name (\DLAY, 0)         /* ms that _PMM takes */
    Name (\MANY, 0)         /* the sockets' meters answer _PMC */

    /* The reading on show, and the window that will give the next. */
    Name (\SHOW, 0)
    Name (\FROM, 0)
    Name (\LAST, 0)
    Name (\JOUL, 0)

    /* A CPU's mW, by the control value last written. */
    Method (\CPUW, 1) {
        Local0 = Package () { 60000, 40000, 26000, 16000, 90000 }
        Return (DerefOf (Local0 [Arg0]))
    }
    Method (\NODE) { Return (\REST + \CPUW (\PST0) + \CPUW (\PST1)) }
    /* Neither a reading nor capabilities, so the driver's call fails. */
    Method (\JUNK) { Return (Package () { 0 }) }
    Method (\MSEC) { Return (Timer / 10000) }

    Method (\OPEN) {
        \FROM = \MSEC ()
        \LAST = \FROM
        \JOUL = 0
    }

    /* The board runs only when it is asked, so the present draw stands for the time since then. */
    Method (\SLOW) {
        Local0 = \MSEC ()
        \JOUL += \NODE () * (Local0 - \LAST)
        \LAST = Local0
        If (Local0 - \FROM >= \SPAN) {
            If (\MEAN) { \SHOW = \JOUL / (Local0 - \FROM) } Else { \SHOW = \NODE () }
            \OPEN ()
        }
        Return (\SHOW)
    }

    Method (\PACE, 2) {
        \SPAN = Arg0
        \MEAN = Arg1
        \SHOW = \NODE ()
        \OPEN ()
    }

    Method (\LIMT, 2) {
        If (Arg0 == 0) {
            \PPC0 = Arg1
            Notify (\_SB.CPUS.C000, 0x80)
        } Else {
            \PPC1 = Arg1
            Notify (\_SB.CPUS.C001, 0x80)
        }
    }

    /* An order is its number times a million, plus a value. */
    Method (\ORDR, 1, Serialized) {
        Local0 = Arg0 % 1000000
        Switch (ToInteger (Arg0 / 1000000)) {
            Case (0) { }    /* a true interval, which this board ignores */
            Case (1) { \LIMT (0, Local0) }
            Case (2) { \LIMT (1, Local0) }
            Case (3) { \DEAD = Local0 }
            Case (4) { \PACE (Local0, 1) }
            Case (5) { \PACE (Local0, 0) }
            Case (6) { \GAIN = Local0 }
            Case (7) { \FIXD = Local0 * 1000 }
            Case (8) { \FIXD = Ones }
            Case (9) { \REST = Local0 * 1000 }
            Case (10) { \DLAY = Local0 }
            Case (11) { \MANY = Local0 }
            Default { Return (1) }
        }
        Return (0)
    }

    Method (\CAPS, 1) {
        Local0 = Package () { 1, 0, 0, 100000, 100, 100, 0x7FFFFFFF, 0xFFFFFFFF, 0, 0, 0, "guest", "0", "" }
        Local0 [13] = Arg0
        Return (Local0)
    }

    Scope (\_SB.CPUS.C000)
    {
        Name (_PCT, Package () {
            ResourceTemplate () { Register (SystemIO, 8, 0, 0x81) },
            ResourceTemplate () { Register (SystemIO, 8, 0, 0x81) } })
        Method (_PSS) { Return (\PSTB) }
        Method (_PPC) { Return (\PPC0) }
    }
    Scope (\_SB.CPUS.C001)
    {
        Name (_PCT, Package () {
            ResourceTemplate () { Register (SystemIO, 8, 0, 0x82) },
            ResourceTemplate () { Register (SystemIO, 8, 0, 0x82) } })
        Method (_PSS) { Return (\PSTB) }
        Method (_PPC) { Return (\PPC1) }
    }
    Device (\_SB.PMI0)
    {
        Name (_HID, "ACPI000D")
        Method (_PMC) { Return (\CAPS ("guest")) }
        Method (_PMM, 0, Serialized) {
            Local0 = \DLAY
            If (Local0) { Sleep (Local0) }
            If (\DEAD) { Return (\JUNK ()) }
            If (\FIXD != Ones) { Return (\FIXD) }
            If (\SPAN) { Return (\SLOW () * \GAIN / 100) }
            Return (\NODE () * \GAIN / 100)
        }
        Method (_GAI) {
            If (\SPAN && \MEAN) { Return (\SPAN) }
            Return (100)
        }
        Method (_PAI, 1) { Return (\ORDR (Arg0)) }
        Method (_PMD) { Return (Package () { \_SB }) }
    }

    /* Grace Hopper's meters, each a part of the next. The driver refuses them until MANY is set. */
    Method (\PART, 1) {
        If (\MANY) { Return (\CAPS (Arg0)) }
        Return (\JUNK ())
    }
    Device (\_SB.PMI1)
    {
        Name (_HID, "ACPI000D")
        Method (_PMC) { Return (\PART ("CPU Power Socket 0")) }
        Method (_PMM) { Return (\CPUW (\PST0)) }
        Method (_GAI) { Return (100) }
        Method (_PMD) { Return (Package () { \_SB }) }
    }
    Device (\_SB.PMI2)
    {
        Name (_HID, "ACPI000D")
        Method (_PMC) { Return (\PART ("Grace Power Socket 0")) }
        Method (_PMM) { Return (\CPUW (\PST0) + 5000) }
        Method (_GAI) { Return (100) }
        Method (_PMD) { Return (Package () { \_SB }) }
    }
    Device (\_SB.PMI3)
    {
        Name (_HID, "ACPI000D")
        Method (_PMC) { Return (\PART ("Module Power Socket 0")) }
        Method (_PMM) { Return (\CPUW (\PST0) + 15000) }
        Method (_GAI) { Return (100) }
        Method (_PMD) { Return (Package () { \_SB }) }
    }
    Device (\_SB.PMI4)
    {
        Name (_HID, "ACPI000D")
        Method (_PMC) { Return (\PART ("CPU Power Socket 1")) }
        Method (_PMM) { Return (\CPUW (\PST1)) }
        Method (_GAI) { Return (100) }
        Method (_PMD) { Return (Package () { \_SB }) }
    }
    Device (\_SB.PMI5)
    {
        Name (_HID, "ACPI000D")
        Method (_PMC) { Return (\PART ("Grace Power Socket 1")) }
        Method (_PMM) { Return (\CPUW (\PST1) + 5000) }
        Method (_GAI) { Return (100) }
        Method (_PMD) { Return (Package () { \_SB }) }
    }
    Device (\_SB.PMI6)
    {
        Name (_HID, "ACPI000D")
        Method (_PMC) { Return (\PART ("Module Power Socket 1")) }
        Method (_PMM) { Return (\CPUW (\PST1) + 15000) }
        Method (_GAI) { Return (100) }
        Method (_PMD) { Return (Package () { \_SB }) }
    }
}
