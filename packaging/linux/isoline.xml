<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-edf">
    <comment>EDF recording</comment>
    <glob pattern="*.edf"/>
  </mime-type>
  <mime-type type="application/x-biosemi-bdf">
    <comment>BDF recording</comment>
    <glob pattern="*.bdf"/>
    <magic><match type="string" offset="1" value="BIOSEMI"/></magic>
  </mime-type>
  <mime-type type="application/x-ishne">
    <comment>ISHNE Holter recording</comment>
    <glob pattern="*.ecg"/>
    <magic><match type="string" offset="0" value="ISHNE1.0"/></magic>
  </mime-type>
  <mime-type type="text/x-wfdb-header">
    <comment>WFDB recording</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.hea"/>
  </mime-type>
</mime-info>
